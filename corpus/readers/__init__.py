"""The formats that users keep their documents in."""

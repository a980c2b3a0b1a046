"""`python -m cotopic`, for where the `cotopic` script is not on the PATH."""

from cotopic.cli import main

if __name__ == "__main__":
    raise SystemExit(main())

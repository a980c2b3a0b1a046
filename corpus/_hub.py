"""A pretrained model's files, in a folder or on the Hugging Face hub."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any


class ModelFiles:
    """The files of one model. A hub's file is downloaded once, and then read from the cache with no request.

    Attributes:
        source: An absolute path, or a name on the hub.
        revision: The hub's commit. If none is given, it is that of the first file found, so that all the
            files are of one commit. None for a folder.
    """

    def __init__(self, source: str, revision: str | None = None) -> None:
        self.source, self.revision = source, revision

    def first(self, names: Sequence[str]) -> tuple[str, Path] | None:
        """Return the name and the path of the first of these files that the model has, or None.

        If the hub cannot be reached, a later file that is already in the cache is taken.
        """
        failure = None
        for name in names:
            try:
                if path := self._find(name, may_download=failure is None):
                    return name, path
            except OSError as error:
                failure = error
        if failure:
            raise failure
        return None

    def path(self, name: str) -> Path:
        if not (found := self.first([name])):
            where = "folder" if self._is_folder else "model on the Hugging Face hub, nor a folder"
            raise FileNotFoundError(
                f"{self.source} is not a sentence-transformers {where}: it has no {name}."
            )
        return found[1]

    def json(self, name: str, *, optional: bool = False) -> Any:
        """Return a JSON file's contents. An `optional` one that is missing is empty."""
        if optional and not self.first([name]):
            return {}
        try:
            return json.loads(self.path(name).read_bytes())
        except ValueError as error:
            raise ValueError(f"{name} of {self.source} is not JSON: {error}.") from None

    @property
    def _is_folder(self) -> bool:
        return Path(self.source).is_absolute()

    def _find(self, name: str, *, may_download: bool) -> Path | None:
        if self._is_folder:
            return path if (path := Path(self.source, name)).is_file() else None
        from huggingface_hub import try_to_load_from_cache

        found = try_to_load_from_cache(self.source, name, revision=self.revision)
        if found is None and may_download:
            found = self._download(name)
        if not isinstance(found, str):  # The cache also remembers which files do not exist.
            return None
        self.revision = Path(found).parents[name.count("/")].name  # snapshots/COMMIT/NAME
        return Path(found)

    def _download(self, name: str) -> str | None:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

        try:
            return hf_hub_download(self.source, name, revision=self.revision)
        except LocalEntryNotFoundError as error:  # Its own message only says to check the connection.
            cause = error.__cause__ or error
        except HfHubHTTPError as error:
            if getattr(error.response, "status_code", None) == 404:
                return None
            cause = error
        except Exception as error:  # Those of the network and of the disk share no base class.
            cause = error
        raise OSError(
            f"Could not get {name} of {self.source} from the Hugging Face hub "
            f"({type(cause).__name__}: {' '.join(str(cause).split())}). "
            "Check the name and the network, or download the model elsewhere and give its folder."
        ) from cause

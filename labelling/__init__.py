"""A label for every document, from the answers to a few questions."""

from cotopic.labelling._answers import Answers as Answers
from cotopic.labelling._atlas import Atlas as Atlas
from cotopic.labelling._cover import cover as cover, nearest as nearest
from cotopic.labelling._features import VIEW_LENGTH as VIEW_LENGTH
from cotopic.labelling._labelling import Labelling as Labelling
from cotopic.labelling._process import SCALES as SCALES

__all__: list[str] = []

"""What one does with a fit: judge it, and describe what it found."""

from cotopic.analysis._quality import (
    coherence as coherence,
    completion_perplexity as completion_perplexity,
    known_words as known_words,
    mixture as mixture,
)

__all__: list[str] = []

"""Moved."""

from bayescal.crowd.questions import QuestionsFit, fit_questions  # noqa: F401  # MOVED

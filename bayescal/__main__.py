"""``python -m bayescal`` is the ``bayescal`` command."""

from bayescal.cli import main

if __name__ == "__main__":
    main()

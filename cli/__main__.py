"""`python -m jevloop.cli`."""

from jevloop.cli.main import main

if __name__ == "__main__":
    main()

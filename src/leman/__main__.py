"""`python -m leman`."""

from leman.cli import main

if __name__ == "__main__":
    main()

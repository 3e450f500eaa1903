"""The entry point of `python -m fwsp`."""

from fwsp.cli import main

if __name__ == "__main__":
    main(prog_name="fwsp")

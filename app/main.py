"""The `tabrelay` command."""

import sys

from app.cli import parser


def main() -> int:
    return parser.run_command_line(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())

"""The command line. `parser` imports only the module of the selected command.

A module either defines one command, through its docstring and functions named as the fields of
`arguments.CliCommand`, or defines several short ones in a `COMMANDS` dictionary.
"""

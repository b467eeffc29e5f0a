from widgets.common.spans import format_property, to_content, wrap_line


def test_wrap_line_keeps_hanging_indent():
    rows = wrap_line(format_property("Effect", ("one two three four five", "")), 26)
    assert [row.plain.rstrip() for row in rows] == [
        "Effect      one two three",
        " " * 12 + "four five",
    ]


def test_to_content_escapes_untrusted_text():
    assert to_content([("[/bold]\x9b\u202e", "")]).plain == "[/bold]\\x9b\\u202e"

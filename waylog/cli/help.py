"""`waylog --help` as a table of contents."""

import click

HELP_SECTIONS = {
    "Record": "ingest inspect floor-plan ros run settings download",
    "Ask": "ask find near when captions objects show history changes places ignored serve mcp plot save csv",
    "Put right": "review confirm relabel missing retract merge split undo edits ignore synonyms place "
    "correct join purge",
    "Tasks": "task tasks why goto bind predicates",
    "Watch": "alert alerts",
    "Check": "status scopes log audit verify diff eval",
    "Keep and redo": "export backup retention rebuild replay perceive",
}


class SectionedGroup(click.Group):
    """A group of commands whose help lists them under HELP_SECTIONS."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in HELP_SECTIONS.items():
            with formatter.section(title):
                rows = [(name, self.commands[name].get_short_help_str(200)) for name in names.split()]
                formatter.write_dl(rows)

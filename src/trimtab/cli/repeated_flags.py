"""Refuse a second value for a flag that takes one. The parser alone would keep only the last."""

from copy import copy
from typing import Any

from typer.core import TyperCommand, TyperOption

from trimtab.errors import InputError
from trimtab.text import listed


class StrictCommand(TyperCommand):
    """A command that drops no value of a repeated flag."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        single = [
            copy(option)
            for option in self.params
            if isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
        ]
        parser = self.make_parser(ctx)
        for option in single:
            option.multiple = True
            option.add_to_parser(parser, ctx)
        found, _, _ = parser.parse_args(list(args))
        for option in single:
            values = dict.fromkeys(found.get(option.name or "") or ())
            if len(values) > 1 and not ctx.resilient_parsing:
                raise InputError(
                    f"{option.opts[0]} takes one value, but was given several: "
                    f"{listed(map(repr, values))}. Keep one."
                )
        return super().parse_args(ctx, args)

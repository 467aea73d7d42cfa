from trimtab.api import Filter, HostState, Request


class RackFilter(Filter):
    """A guest with the hint `rack` stays in that rack."""

    metadata_keys = ("rack",)

    def refuses(self, request: Request, host: HostState) -> str | None:
        wanted = request.instance.hint("rack")
        if wanted and wanted[0] not in host.membership.metadata.get("rack", ()):
            return f"its hint asks for rack {wanted[0]}"
        return None

"""A MkDocs hook that publishes the files outside docs/ to which the manual links.

A link such as `../deploy/monitoring/alerts.yml` works on a Git host. On the site, it leads to a
copy under repository/. A link to a missing file is left as it is, and MkDocs reports it.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

_LINK = re.compile(r"(?<=\]\()[^)#:\s]+(?=[)#])")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pending = [Path(str(page.abs_src_path)) for page in files.documentation_pages()]
    while pending:
        page = pending.pop()
        for link in _LINK.findall(page.read_text()):
            target = (page.parent / link).resolve()
            if target.is_file() and (uri := _uri(target, config)) not in files.src_uris:
                files.append(File.generated(config, uri, abs_src_path=str(target)))
                if target.suffix == ".md":
                    pending.append(target)
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    def on_site(link: re.Match[str]) -> str:
        target = (Path(str(page.file.abs_src_path)).parent / link[0]).resolve()
        if not target.is_file():
            return link[0]
        return os.path.relpath(_uri(target, config), Path(page.file.src_uri).parent)

    return _LINK.sub(on_site, markdown)


def _uri(path: Path, config: MkDocsConfig) -> str:
    docs = Path(config.docs_dir).resolve()
    if path.is_relative_to(docs):
        return path.relative_to(docs).as_posix()
    return f"repository/{path.relative_to(docs.parent).as_posix()}"

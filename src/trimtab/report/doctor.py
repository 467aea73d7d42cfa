"""The findings of `trimtab doctor`, as text."""

from trimtab.doctor.examination import Examination
from trimtab.report.page import Page
from trimtab.text import counted

_INDENT = " " * 9


def write_examination(page: Page, result: Examination) -> None:
    for finding in result.findings:
        status = "PROBLEM" if finding.status == "problem" else finding.status
        page.paragraph(finding.text, status.ljust(len(_INDENT)), _INDENT)
        if finding.remedy:
            page.paragraph(f"Remedy: {finding.remedy}", _INDENT)
    page.bullets("Plans will also have these warnings", result.warnings)
    problems, warnings = result.count("problem"), result.count("warning")
    page.heading(f"Found {counted(problems, 'problem')} and {counted(warnings, 'warning')}.")
    if not result.complete:
        page.paragraph("The cloud could not be read, so the other checks did not run.")
    elif problems:
        page.paragraph("Fix each problem before you apply a plan.")

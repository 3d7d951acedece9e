"""Every public name is documented, its example is true, and docs/api.md is up to date."""

import doctest
import inspect
import re
import shutil

import pytest

import tfdata_kit as tk
from tests.support import ROOT, optional
from tools import api_reference

PAGES = {page: api_reference.entries(page) for page in api_reference.PAGES}
ENTRIES = [entry for entries in PAGES.values() for entry in entries]
OF_MONOLITH = {entry.title for page in PAGES if "monolith" in page for entry in PAGES[page]}
EXTRAS = {"to_torch": "torch", "flower": "flwr"}
SLOW = re.compile(r"new_model|Checkpoint|Broker|plot_|\.epsilon\(")
STARS = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}


def extras_of(entry):
    return [
        package for word, package in EXTRAS.items() if word in entry.sections.get("Example", "")
    ]


def case(entry):
    """`make test` leaves out the examples that train, resume, plot or use Kafka, and Monolith's."""
    is_slow = SLOW.search(entry.sections.get("Example", "")) or entry.title in OF_MONOLITH
    marks = [pytest.mark.slow] * bool(is_slow) + [pytest.mark.extras] * bool(extras_of(entry))
    return pytest.param(entry, id=entry.title, marks=marks)


def run(title, source, names):
    """Returns the names that the examples have left."""
    test, report = doctest.DocTestParser().get_doctest(source, names, title, None, None), []
    results = doctest.DocTestRunner(verbose=False).run(test, out=report.append, clear_globs=False)
    assert results.attempted and not results.failed, "".join(report)
    return test.globs


def test_every_public_name_is_in_the_reference():
    public = {f"tk.{name}" for name in tk._MODULE_OF}
    for module in api_reference.PUBLIC_MODULES:
        names = api_reference.names_in(module)
        own = [n for n, v in names.items() if getattr(v, "__module__", "") == names["__name__"]]
        listed = {name for name in names.get("__all__", own) if not name.startswith("_")}
        public |= {f"tk.{module}.{name}" for name in listed - tk._MODULE_OF.keys()}
    assert {"tk.features.Hash", "tk.federated.flower.client_app"} < public
    assert public - {entry.title for entry in ENTRIES} == set()


def test_every_docstring_has_a_summary_and_an_example_with_a_result():
    def is_whole(entry):
        examples = doctest.DocTestParser().get_examples(entry.sections.get("Example", ""))
        summary = entry.sections[""].partition("\n\n")[0]
        return summary.endswith(".") and any(own.want and not own.options for own in examples)

    assert [entry.title for entry in ENTRIES if not is_whole(entry)] == []


def test_every_argument_is_explained_and_no_other():
    wrong = {}
    for entry in ENTRIES:
        taken = {STARS.get(own.kind, "") + own.name for own in entry.parameters or ()}
        arguments, attributes = (
            {name for names, _ in entry.items(heading) for name in names}
            for heading in ("Args", "Attributes")
        )
        takes_any = any(name.startswith("**") for name in taken)
        unknown = set() if takes_any else arguments - taken
        if names := (taken - (arguments or attributes)) | unknown:
            wrong[entry.title] = names
    assert wrong == {}


def test_the_reference_is_up_to_date():
    written = [ROOT / "docs/api.md", *(ROOT / "docs/api").iterdir()]
    files = api_reference.reference()
    assert set(written) == set(files)
    stale = [path.name for path, text in files.items() if path.read_text("utf-8") != text]
    assert not stale, "Run tools/api_reference.py."


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """The directory and the names that the reference's first lines make."""
    directory = tmp_path_factory.mktemp("sample")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        return directory, run("the first lines", api_reference.SETUP, {})


@pytest.mark.parametrize("entry", [case(entry) for entry in ENTRIES])
def test_the_example_is_true(entry, sample, tmp_path, monkeypatch):
    for package in extras_of(entry):
        optional(package)
    directory, names = sample
    shutil.copytree(directory, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    run(entry.title, entry.sections["Example"], names).clear()  # Stops its brokers and clients.

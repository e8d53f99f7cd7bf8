import pytest

from howsaid import digests

SOURCES = {
    "stage.py": "from howsaid.helper import f\nfrom howsaid import storage\n"
    "if TYPE_CHECKING:\n    import howsaid.types\ndef g():\n    import howsaid.package\n",
    "helper.py": "def f(x):\n    return x + 1\n",
    "package/__init__.py": "",
    "storage.py": "",
    "types.py": "",
}


@pytest.mark.parametrize(
    ("name", "source", "is_changed"),
    [
        (
            "helper.py",
            '"""Module."""\n\ndef f(x):\n    """Add."""\n    return (x+1)  # One\n',
            False,
        ),
        ("helper.py", "def f(x):\n    return x + 2\n", True),
        ("package/__init__.py", "x = 1", True),
        ("storage.py", "x = 1", False),
        ("types.py", "x = 1", False),
    ],
)
def test_code_digest_depends_only_on_executed_code(tmp_path, monkeypatch, name, source, is_changed):
    monkeypatch.setattr(digests, "PACKAGE", tmp_path / "howsaid")
    monkeypatch.setattr(digests, "_analyze_module", digests._analyze_module.__wrapped__)
    (tmp_path / "howsaid/package").mkdir(parents=True)

    def compute_stage_digest(sources):
        for path, text in sources.items():
            (tmp_path / "howsaid" / path).write_text(text)
        return digests.compute_code_digest.__wrapped__("howsaid.stage")

    assert (compute_stage_digest(SOURCES) != compute_stage_digest({name: source})) == is_changed

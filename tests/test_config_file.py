import pytest

from howsaid.config.loading import load_config
from howsaid.config.yaml_file import read_yaml
from howsaid.errors import UserError


def build_alias_chain(template, length):
    lines = (
        f"a{index + 1}: &a{index + 1} {template}".replace("@", f"*a{index}")
        for index in range(length)
    )
    return "\n".join(["a0: &a0 {x: 1}", *lines])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: " + "{a: " * 2000 + "1" + "}" * 2000, "limit of 32 levels"),
        ("a: " + "[" * 500, "limit of 32 levels"),
        (build_alias_chain("[@]", 2000), "limit of 32 levels"),
        ("a: &a {b: [*a]}", r"\*a is recursive"),
        (build_alias_chain("[@, @, @, @, @]", 20), "limit of 100,000 values"),
        (build_alias_chain("{<<: [@, @, @, @, @]}", 12), "limit of 100,000 values"),
        ("#" * 3_000_000, "over 2,000,000 bytes"),
        ("a: 2027-13-45", "not valid YAML"),
        ("a: [{b: 1, b: 2}]", "'b' is defined twice"),
    ],
    ids=lambda value: value[:25],
)
def test_malformed_yaml_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        read_yaml(tmp_path / "config.yaml")


def test_aliases_and_merge_keys_are_expanded(tmp_path):
    (tmp_path / "config.yaml").write_text("\ufeffa: &a {x: 1, y: 1}\r\nb: {<<: *a, y: 2}", "utf-8")
    assert read_yaml(tmp_path / "config.yaml")["b"] == {"x": 1, "y": 2}


def test_each_placeholder_is_refused_by_its_key():
    values = {
        "corpora": {"c": {"format": "table", "path": "a", "columns": {"speaker": "REQUIRED"}}},
        "fusion": {"s": {"corpus": "c", "target": ["a", "REQUIRED"], "seeds": "REQUIRED"}},
    }
    with pytest.raises(UserError, match="replace REQUIRED with a value") as error:
        load_config(values)
    keys = [problem.partition(":")[0] for problem in error.value.problems]
    assert keys == ["corpora.c.columns.speaker", "fusion.s.target", "fusion.s.seeds"]

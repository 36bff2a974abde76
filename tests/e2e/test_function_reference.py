from scripts.function_reference import page, read_library


def test_the_page_is_current(root):
    assert (root / "docs/reference/functions.md").read_text("utf-8") == page()


def test_every_name_is_listed():
    text = page()
    for definition in read_library():
        family = definition.name.rpartition("_")[0]
        assert f"`{definition.name}`" in text or f"| `{family}(" in text

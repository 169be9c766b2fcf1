import ast

from tests.support.runs import ROOT


def undocumented(body):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.name.startswith("_"):
            is_setter = any(ast.unparse(x).endswith(".setter") for x in node.decorator_list)
            if not (ast.get_docstring(node) or is_setter):
                yield node.name
            if isinstance(node, ast.ClassDef):
                yield from undocumented(node.body)


def test_every_public_function_and_class_says_what_it_does():
    sources = [path for path in (ROOT / "vtl").rglob("*.py") if "_pb2" not in path.name]
    assert len(sources) > 100
    assert [
        (x.name, name) for x in sources for name in undocumented(ast.parse(x.read_text()).body)
    ] == []

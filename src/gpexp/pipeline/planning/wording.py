"""Source code without what is only there to be read, so that rewording it recomputes nothing."""

import ast
import re

_SENTENCE = re.compile(r"(?s)\A(?!.*->).*[a-z]{2}[,:;]? [\w'-]+[,:;]? [a-zA-Z]{2}")  # three words; no einsum
_DEFINITIONS = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
# Text that is compared, looked up or taken apart is data, whatever it looks like.
_USES_TEXT = ast.Compare | ast.Subscript | ast.Attribute | ast.MatchValue


def without_wording(tree: ast.Module, *, sentences: bool) -> str:
    """Without comments, layout, docstrings, and the messages of errors and warnings. Overwrites the tree.

    With `sentences`, other text of three words or more goes too, such as a message that is kept in a
    variable first. That is safe only in gpexp's own code: a user's formula may look the same.
    """
    _blank(tree, is_message=False, sentences=sentences)
    return ast.unparse(tree)


def _blank(node: ast.AST, *, is_message: bool, sentences: bool) -> None:
    if isinstance(node, _DEFINITIONS) and ast.get_docstring(node) is not None:
        del node.body[0]
    elif isinstance(node, ast.Assert):
        node.msg = None
    elif sentences and isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
        node.exc.args.clear()
    is_message = is_message or isinstance(node, ast.Raise) or _is_warning(node)
    for field, value in ast.iter_fields(node):
        children = value if isinstance(value, list) else [value]
        for place, child in enumerate(children):
            if (text := _text(child)) is None:
                if isinstance(child, ast.AST):
                    _blank(child, is_message=is_message, sentences=sentences)
            elif is_message or (sentences and _SENTENCE.search(text) and not isinstance(node, _USES_TEXT)):
                children[place] = ast.Constant("…")
                setattr(node, field, children if isinstance(value, list) else children[0])


def _is_warning(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Attribute(ast.Name("warnings"), "warn")):
            return True
    return False


def _text(node: object) -> str | None:
    """Of a literal, in which each field of an f-string counts as a word."""
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.JoinedStr(parts):
            return "".join(_text(part) or "field" for part in parts)
    return None

"""Finds a page's main content.

First ``page`` removes what the markup names as a menu, dialog or footer. Then ``model`` gives each block a chance of
being main text, and ``rules`` keeps what must stay whatever the model says, such as folded answers and whole tables.
"""

import numpy as np
from turbohtml import Element

from crawlproject.formats.html.main import model, page, rules
from crawlproject.formats.html.main.outline import Flags, Outline
from crawlproject.formats.html.tree import Tree


def main_content(tree: Tree) -> Element:
    """Return a copy of the page's main content, without its menus, footers and the like.

    All that is left in it is content, even if it is hidden. A page that has text never comes out empty.
    """
    body = page.clean_copy(tree)
    outline = Outline(body)
    if not outline.texts:
        return page.whole_copy(tree)
    declared = page.declared(tree)
    _prune(outline, rules.choose(outline, declared, model.shipped().chances(outline, declared)))
    return body


def _prune(outline: Outline, keep: Flags) -> None:
    """Remove the blocks that are not kept, and the elements that held nothing else."""
    is_own_text_kept = np.zeros(len(outline.parents), bool)
    is_own_text_kept[outline.blocks[keep]] = True
    holds_kept = outline.sum_within(keep) > 0
    is_block = outline.owners == np.arange(len(outline.owners))
    stays = holds_kept | (~is_block & is_own_text_kept[outline.owners])

    for number in np.flatnonzero(~keep & holds_kept[outline.blocks]):
        for node in outline.nodes[number]:
            node.extract()
    for number in np.flatnonzero(~stays & stays[outline.parents]):
        element = outline.elements[number]
        if element.tag in ("td", "th"):  # The other cells must stay in their columns.
            element.clear()
        elif is_own_text_kept[outline.owners[outline.parents[number]]]:  # It still parts the text around it.
            element.replace_with(Element("div"))
        else:
            element.extract()
    _trim(outline, keep)


def _trim(outline: Outline, keep: Flags) -> None:
    """Remove what lies outside the element that holds all the kept text, such as logos and banners."""
    holds_all = outline.sum_within(keep) == keep.sum()
    for number in np.flatnonzero(holds_all)[1:]:
        element, parent = outline.elements[number], outline.elements[outline.parents[number]]
        if parent.tag in ("main", "article", "table") or element.tag in ("p", "pre", "ul", "ol", "table"):
            return
        for sibling in parent.children:
            if sibling != element:
                sibling.extract()

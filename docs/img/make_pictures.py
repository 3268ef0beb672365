"""Redraws the pictures of docs/pictures.md and the README: python docs/img/make_pictures.py"""

from pathlib import Path

from rfold_fast import Structure, draw, fold

HERE = Path(__file__).parent
TRNA = "GCGGAUUUAGCUCAGUUGGGAGAGCGCCAGACUGAAGAUCUGGAGGUCCUGUGUUCGAUCCACAGAAUUCGCACCA"
RRNA = (
    "UGCCUGGCGGCCGUAGCGCGGUGGUCCCACCUGACCCCAUGCCGAACUCAGAAGUGAAAC"
    "GCCGUAGCGCCGAUGGUAGUGUGGGGUCUCCCCAUGCGAGAGUAGGGAACUGCCAGGCAU"
)
KNOT = Structure("GGCGCAGUGGGCUAGCGCCACUCAAAAGGCCCAU", "[[[[[..((((((.]]]]]........)))))).")

trna = fold(TRNA, name="Yeast tRNA-Phe", probabilities=True)
draw(trna, HERE / "trna.svg")
draw(trna, HERE / "dots.svg", kind="dots")
draw(fold(RRNA, name="E. coli 5S rRNA", probabilities=True), HERE / "arcs.svg", kind="arcs")
draw(fold(KNOT.sequence, name="MMTV pseudoknot (VPK)"), HERE / "comparison.svg", reference=KNOT)

"""Reads the values that a text states for declared facts. Whether one is right is decided in sql/fidelity/.

A text is read in steps: `markup` and `tokens` cut it up; `vocabulary`, `times`, `amounts` and `undeclared_names` say
what each token is; `outline` finds its structure; `binding` ties each value to its labels, by `pairing` within a
sentence and by `scope` beyond it; and `statements` lists the values whose labels are a fact's.
"""

"""Judges one run by itself.

`alike` says which results should agree, and `peers` how far each is from the others. `slow` turns that into
findings, `lacking` adds the tests that a node lacks, and `facts` how it is set up differently. `fleet` puts
those together. `targets` checks pass marks.

`checks` lists all that was checked of each node. From that, `pairs` finds the nodes that explain bad pairs,
and `sign_off` accepts or rejects each node.
"""

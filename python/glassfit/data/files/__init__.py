"""Tables in files, as people save them.

Reading has three steps, so that a file of any size can be taken in batches: a `Table` gives the
cells, a `Survey` of all of them settles how each column is written, and the table converts each
batch by those spellings.
"""

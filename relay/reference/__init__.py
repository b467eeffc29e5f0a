"""The reference library: an app's skills, docs and API declarations, indexed for search.

A *bundle* is one directory or archive that the user added. Layers, from top to bottom:

    render, library   search all bundles and format the results
    bundles           download, unpack, index and store a bundle
    typescript        parse and evaluate `.d.ts` declarations
    index             the SQLite index of one bundle, and the records that it stores
"""

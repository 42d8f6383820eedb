"""The owners' wiki. Every function takes a `Tx`, and raises UserError or ToolError for bad input.

text = markup.with_metadata("Notes go here.", {"title": "Flat hunt"})
page = changes.create(tx, "areas/flat hunt", text, author="Ada")[0].after
pages.find(tx, "Areas/Flat Hunt").text
"""

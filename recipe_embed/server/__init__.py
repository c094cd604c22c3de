"""The HTTP server behind `recipe-embed serve`. Its modules need the 'serve' extra."""

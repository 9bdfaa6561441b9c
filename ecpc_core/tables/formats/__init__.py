"""Parsing and writing of table file formats and cell values."""

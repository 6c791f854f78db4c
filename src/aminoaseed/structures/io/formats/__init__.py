"""One parser or writer for each file format. Parsers return a `ParsedFile`."""

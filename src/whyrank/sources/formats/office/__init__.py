"""The files of office suites: Word, PowerPoint, and OpenDocument text and slides."""

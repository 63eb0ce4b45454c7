"""The stated limits. Each lies well above real use; input past one is refused at once."""

MEGABYTE = 1 << 20

FILE_BYTES = 512 * MEGABYTE  # A file that is read whole. JSONL, CSV, TSV and TREC files stream, and may be larger.
UNPACKED_BYTES = 512 * MEGABYTE  # What a gzip, Word or Excel file that is read whole may unpack to.
RECORD_BYTES = 64 * MEGABYTE  # One line or record of a streamed file.
NESTING = 64  # Levels of metadata, front matter or spans.
HTML_NESTING = 5_000  # Open elements. Pages that never close a tag run deep.
TABLE_PLACES = 100_000_000  # Rows times columns of one table or sheet, filled or not.
FRONT_MATTER_CHARACTERS = 100_000
QUERY_CHARACTERS = 100_000
K = 1_000_000
TERM_CHARACTERS = 255  # A longer token is dropped, and counted.
TITLE_WEIGHT = 100
PICTURE_PIXELS = 64_000_000  # Width times height, read from the header before anything is decoded.
SYNONYM_PAIRS = 1_000_000  # Phrases times their synonyms, on one line of a dictionary.
MODEL_DIMENSIONS = 4096
MODEL_PARAMETERS = 100_000_000  # Tokens times dimensions.
TRAINING_UPDATES = 1_000_000
URL_BYTES = 32_768  # Of a request to `serve`: its path and query string, as sent.
BODY_BYTES = MEGABYTE // 4
SERVED_K = 1_000
SERVED_RULES = 32
QUESTION_CHARACTERS = 300  # A longer question is outside every grammar.
GRAMMAR_CHARACTERS = 200_000
GRAMMAR_WORDINGS = 20_000  # What a grammar's templates may spell, with every choice taken.
TOOL_HITS = 100  # Of one MCP call.
TOOL_CHARACTERS = 20_000  # Of one text in an MCP reply. The rest is read in further calls.
TOOL_REPLY_CHARACTERS = 100_000  # Of all the texts in one.
CLUSTER_FIELDS = 10_000  # Metadata fields of a published index.
CLUSTER_FIELD_VALUES = 100_000  # Distinct values of a field that a policy on a cluster can test.
CLUSTER_FIELD_BYTES = 16 * MEGABYTE  # Of those values together.
LAB_CASES = 2_000  # Measured at each change of a setting in the lab.
LAB_TRAINING_CHUNKS = 100_000

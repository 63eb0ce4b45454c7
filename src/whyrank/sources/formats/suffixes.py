"""Which module of this package reads which kind of file. Each has `read(path, name, encoding) -> Document`."""

_SUFFIXES = {
    "plain": ".txt .text .adoc .asciidoc .org .tex",
    "markdown": ".md .markdown .mdown .mdx .qmd .rmd",
    "rst": ".rst .rest",
    "html": ".html .htm .xhtml",
    "pdf": ".pdf",
    "word": ".docx",
    "code": (
        ".bash .c .cc .clj .cpp .cs .css .cxx .dart .el .erl .ex .exs .f90 .go .h .hpp .hs .java .jl .js .jsx .kt "
        ".lua .m .mjs .ml .php .pl .proto .ps1 .py .pyi .r .rb .rs .scala .scss .sh .sql .svelte .swift .ts .tsx "
        ".vue .zig .zsh"
    ),
}

FORMATS: dict[str, str] = {suffix: module for module, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}

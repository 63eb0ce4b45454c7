"""The vector instructions in the machine code of the kernels' inner steps, as compiled for this processor."""

import os
import re
import tempfile
from collections import Counter

STEPS = {
    "decode.unpack": "unpack a list of postings",
    "admit._weigh": "turn counts into weights",
    "admit._grade": "round weights up to bytes",
    "blockmax._add_maxima": "add a term's block maxima",
    "blockmax._find_peaks": "find the highest ceilings",
    "blockmax._list_blocks": "list the blocks to score",
    "conjunction._meets": "look for a phrase",
}
# An instruction on a whole register of AVX2, AVX-512 or NEON.
VECTOR = re.compile(r"^\s+([a-z][\w.]+)\s.*(?:%[yz]mm\d|\bv\d+\.(?:16b|8h|4s|2d))", re.MULTILINE)


def main():
    with tempfile.TemporaryDirectory() as empty:  # Code that comes from the cache cannot be inspected.
        os.environ |= {"NUMBA_CACHE_DIR": empty, "WHYRANK_KERNELS": "never"}
        from whyrank import Index
        from whyrank.scoring import kernels

        index = Index.build(["kiln hot"])
        os.environ["WHYRANK_KERNELS"] = "always"
        index.search_many(["kiln", '"kiln hot"'], method="syntax | bm25")
        print("| Step | Instructions on whole vectors |\n|---|---|")
        for name, purpose in STEPS.items():
            module, function = name.split(".")
            code = "".join(getattr(getattr(kernels, module), function).inspect_asm().values())
            used = Counter(each for each in VECTOR.findall(code) if "mov" not in each or "movmsk" in each)
            print(f"| {purpose} | {', '.join(f'{each} × {count}' for each, count in used.most_common(6)) or 'none'} |")


if __name__ == "__main__":
    main()

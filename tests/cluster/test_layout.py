import random
from base64 import b64encode

from whyrank.cluster import layout


def test_a_df_read_from_a_packed_bucket_is_the_one_that_was_packed():
    rng = random.Random(4)
    terms = [rng.choice("a1é") + "".join(rng.choices('a1é",:{}\\', k=rng.randint(0, 3))) for _ in range(400)]
    for size in (0, 1, 2, 200):
        dfs = {term: rng.randint(1, 10 ** rng.randint(1, 10)) for term in rng.sample(terms, size)}
        bucket = layout.unpack(b64encode(layout.pack(dfs)).decode())
        assert [layout.df_in(bucket, term) for term in terms] == [dfs.get(term, 0) for term in terms]

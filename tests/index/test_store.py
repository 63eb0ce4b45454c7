from whyrank import Index


def held(index):
    return {hit.doc_id: hit.text for hit in index.search("kiln clay glaze slip")}


def test_documents_without_ids_are_numbered_on_as_in_a_fresh_build():
    index = Index.build(["kiln", "clay"])
    index.update(add=["glaze", {"text": "slip"}])
    assert held(index) == {"0": "kiln", "1": "clay", "2": "glaze", "3": "slip"}
    assert index.info()["index_version"] == Index.build(["kiln", "clay", "glaze", "slip"]).info()["index_version"]


def test_a_document_without_an_id_never_replaces_another():
    index = Index.build([{"id": 2, "text": "kiln"}, {"id": 4, "text": "clay"}])
    index.update(add=["glaze", "slip"])
    assert held(index) == {"2": "kiln", "3": "glaze", "4": "clay", "5": "slip"}

"""An analyzer as an index stores it."""

from msgspec import UNSET, Struct, UnsetType

from whyrank.text import stopwords

OWN_STOP_LIST = 0  # The `stop_list_version` of a list that the user gave.


class Recipe(Struct, frozen=True):
    name: str
    stop_words: tuple[str, ...] = ()
    stop_list_version: int = stopwords.VERSION
    stemmer_version: str = ""  # Empty where nothing is stemmed.
    protected: tuple[str, ...] | UnsetType = UNSET  # While unset, it is in no file and no hash.

    @property
    def has_own_stop_list(self) -> bool:
        return self.stop_list_version == OWN_STOP_LIST

    @property
    def language(self) -> str:
        """Whose stemmer and stop list it uses."""
        return "english" if self.name == "technical" else self.name

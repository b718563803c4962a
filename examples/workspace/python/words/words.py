import re


def words_in(page: str) -> list[str]:
    """
    >>> words_in("<p>Two words</p>")
    ['Two', 'words']
    """
    return re.findall(r"\w+", re.sub(r"<.*?>", " ", page))

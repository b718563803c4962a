from http.client import HTTPConnection

from words import words_in


def greets(page: str) -> bool:
    """
    >>> greets("<h1>Hello, you!</h1>"), greets("<Hello>")
    (True, False)
    """
    return "Hello" in words_in(page)


if __name__ == "__main__":
    site = HTTPConnection("127.0.0.1", 48731)
    site.request("GET", "/")
    assert greets(site.getresponse().read().decode())
    print("the site greets")

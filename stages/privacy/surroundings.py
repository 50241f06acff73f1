"""What the characters and words around a number say about it.

What comes before a number is read backwards (see `Context.behind`), so that a pattern is tried once, from the
number outwards, and not from every position. `backwards` and its users keep the words readable.
"""

import re

from ..text.scripts import UNSPACED_CHARS, is_unspaced
from .regexes import regex

REACH = 64  # characters

# Letters that may touch a number or an address. Korean has spaces, but none before its particles.
ADJOINING = UNSPACED_CHARS + "\u1100-\u11ff\u3130-\u318f\uac00-\ud7af"
_LETTER = "[a-zà-öø-ÿа-я]"


def backwards(words: str) -> str:
    """A pattern for any of these words, reversed. "_" is a space, a hyphen or nothing; "*" is any ending."""
    spaced: list[str] = []
    unspaced: list[str] = []
    for word in words.split():
        pattern = re.escape(word[::-1]).replace("_", "[ _-]?").replace(r"\*", r"[^\W\d_]{0,12}")
        (unspaced if is_unspaced(word[0]) or "가" <= word[0] <= "힣" else spaced).append(pattern)
    whole_words = [f"(?:{'|'.join(spaced)})(?!{_LETTER})"] if spaced else []
    return f"(?:{'|'.join(whole_words + unspaced)})"


def label(words: str, fillers: str = "", most: int = 3) -> re.Pattern[str]:
    """Matches where one of the words leads up to the number, with only signs and fillers between."""
    between = rf"(?:{backwards(fillers)}[\W_]{{0,6}}+){{0,{most}}}" if fillers else ""
    return regex(rf"[\W_]{{0,32}}+{between}{backwards(words)}")


def nearby(words: str, reach: int, *, same_sentence: bool = True) -> re.Pattern[str]:
    """Matches where one of the words is at most `reach` characters back."""
    step = r"(?:(?! [.!?]\w{4})[^。])" if same_sentence else r"[\s\S]"
    last_letter = rf"(?=[^\W\d])(?:(?<!{_LETTER})|(?!{_LETTER}))"
    return regex(rf"{step}{{0,{reach}}}?{last_letter}{backwards(words)}")


NUMBER_WORDS = """number numbers no nos nr num nummer numéro numero número n nº номер is was
    号码 号 號碼 號 番号 为 是 は"""
_OTHER_NUMBER = label(
    """order orders invoice isbn isbn_10 isbn_13 issn ean upc gtin asin sku mpn pn p/n part item model serial
    s/n product article catalog catalogue cat ref reference tracking ticket case docket id ids uid pid code
    doi pmid patent license licence permit registration vat abn ein tax nsn ndc cas imei iccid version build
    timestamp transaction confirmation booking receipt policy claim lot batch seed hash oem shipment parcel
    waybill order_id user_id item_id product_id
    bestell* artikel* rechnung* auftrag* commande facture référence réf siret siren pedido factura referencia
    заказ* артикул инн огрн кпп счет счёт
    订单 訂單 单号 單號 编号 編號 货号 型号 序列号 流水号 快递 运单 发票 条码
    代码 编码 批号 证书 备案 备 q_q qq群 群号 注文 品番 型番""",
    NUMBER_WORDS,
    most=2,
)
_CURRENCY_BEFORE = regex(rf" ?(?:[$€£¥￥₹₽₩]|\.?{backwards('usd eur gbp rmb rs')})")
_UNIT_AFTER = regex(
    r" ?(?:%(?![0-9a-f]{2})|[€₽°元円万亿億人次个件吨]|[$£¥](?! ?\d)"
    r"|(?:usd|eur|euros?|gbp|dollars?|pounds|руб\w*"
    r"|kr|zł|km|kg|mm|cm|ms|[kmg]hz|[kmgt]b|bytes|times|users|people|units|views|subscribers|customers"
    r"|seconds|minutes)\b)",
    re.IGNORECASE,
)
_JOINED_BEFORE = regex(r"[a-z\d_^]|\.\d|-[a-z\d]")
# A comma marks thousands or decimals, unless the digits beside it can only be a column of their own.
_DIGITS_AND_COMMA_BEFORE = regex(r",\d{1,3}(?![ .-]?\d)")
_UNITS_AND_COMMA_BEFORE = regex(r",\d(?![\d,])")
_COLUMN = regex(r"(?:\d{1,4}[ .-]){2,3}\d{4}|\d{4}[ -]\d{6}|\d\d(?:[ .]\d\d){4}|\d{9,}+,\S")
_LONG_NUMBER = regex(r"\d{9}")
_JOINED_AFTER = regex(
    r"[A-Za-z\d_]|[.:/-]\d|\.(?:[a-z]{3,4}|js)\b"
    r"|(?<!\d{4})(?<![ .]\d\d[ .]\d\d),\d{1,3}(?![ .-]?\d)"
    r"|(?<=\d{4})(?<![ .-]\d{4})(?<!\d{13}),\d\d?(?![ .-]?\d|,\S)"
)
_IN_DOI = regex(r"[\w.()/:;-]*?(?:/|f2%)\d{4,5}\.01(?![\d.])")
_IN_URL = regex(r"[!#-&*-;=?-~]*?(?://:|\.www|=\w++[?&]|/[a-z]{2,}+[./])")


class Context:
    """A text folded to ASCII digits and signs, with methods that read around a place in it."""

    __slots__ = ("_placeholders", "_read", "_read_at", "field_name", "is_link", "last_phone_end", "text")

    def __init__(self, text: str, field_name: str, placeholders: tuple[str, ...], is_link: bool) -> None:
        self.text = text
        self.is_link = is_link  # a record's URL or id
        self.last_phone_end = -REACH
        self.field_name = field_name
        self._placeholders = placeholders
        self._read_at, self._read = -1, ""

    def behind(self, start: int) -> str:
        """What comes before `start`, in lower case and reversed. A field's name comes before its value."""
        if start != self._read_at:
            window = self.text[max(start - REACH, 0) : start]
            if self.field_name and start < REACH:
                window = f"{self.field_name[-REACH:]}: {window}"
            for placeholder in self._placeholders:
                if placeholder in window:
                    window = window.replace(placeholder, "|placeholder|")
            self._read_at, self._read = start, window.lower()[::-1]
        return self._read

    def is_other_number(self, start: int) -> bool:
        """Whether a number is labelled as an order number, an ISBN or the like."""
        return bool(_OTHER_NUMBER.match(self.behind(start)))

    def is_amount(self, start: int, end: int) -> bool:
        return bool(_UNIT_AFTER.match(self.text, end) or _CURRENCY_BEFORE.match(self.behind(start)))

    def is_joined_before(self, start: int) -> bool:
        """Whether a number is the tail of a longer number or of a name."""
        behind = self.behind(start)
        if not _DIGITS_AND_COMMA_BEFORE.match(behind):
            return bool(_JOINED_BEFORE.match(behind))
        if _COLUMN.match(self.text, start):
            return False
        return bool(_UNITS_AND_COMMA_BEFORE.match(behind)) or not _LONG_NUMBER.match(self.text, start)

    def is_joined_after(self, end: int) -> bool:
        return bool(_JOINED_AFTER.match(self.text, end))

    def is_in_doi(self, start: int) -> bool:
        return bool(_IN_DOI.match(self.behind(start)))

    def is_in_url(self, start: int) -> bool:
        return bool(_IN_URL.match(self.behind(start)))

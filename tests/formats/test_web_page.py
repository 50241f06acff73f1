import pytest

from shardrun.formats.readers.web_page import decode_page

TEXTS = {
    "cp949": "항만 위원회는 화요일에 모여 낡은 다리를 고칠지 바꿀지 논의했습니다. 똠 씨도 왔습니다.",
    "cp932": "港の委員会は火曜日に集まり、古い橋を直すか架け替えるかを話し合いました。①髙橋さんも来ました。",
    "iso2022_jp": "港の委員会は火曜日に集まり、古い橋を直すか架け替えるかを話し合いました。",
    "gbk": "河边的小镇每到秋天都会举办集市，农民把新收的稻米和水果摆在石桥两侧，孩子们在人群里追逐。",
    "cp1251": "Совет порта собрался во вторник, чтобы решить судьбу старого моста через реку.",
    "iso8859_2": "Rada portu zebrała się we wtorek, żeby rozstrzygnąć, czy stary most będzie można ocalić.",
    "cp1252": "The board’s report — all “three binders” of it — cost €400, and was read in a café.",
    "utf-8": "Le cœur du projet coûte 400 €.",
}
LABELS = {"cp949": "euc-kr", "cp932": "shift_jis", "iso2022_jp": "iso-2022-jp", "cp1252": "iso-8859-1"}


def page(charset, label):
    return f'<html><head><meta charset="{label}"></head><body><p>{TEXTS[charset] * 3}</p></body></html>'


@pytest.mark.parametrize("charset", TEXTS)
@pytest.mark.parametrize("label", ["own", "utf-8", ""])
def test_a_charset_is_found_whether_it_is_stated_misstated_or_left_out(charset, label):
    if (charset, label) != ("iso2022_jp", "utf-8"):  # those bytes are valid UTF-8
        text = page(charset, LABELS.get(charset, charset) if label == "own" else label)
        assert decode_page(text.encode(charset)) == text


@pytest.mark.parametrize("charset", TEXTS)
def test_an_unstated_charset_is_found_after_much_markup(charset):
    head = "".join(f'<link rel="stylesheet" href="/static/sheet{number}.css">' for number in range(1000))
    text = f"<html><head>{head}</head><body>{f'<p>{TEXTS[charset]}</p>' * 20}"
    assert decode_page(text.encode(charset)) == text


def test_utf8_is_found_under_another_label_after_much_ascii():
    text = f"<meta charset=iso-8859-1><script>{'x = 1; ' * 50_000}</script><p>{TEXTS['utf-8']}"
    assert decode_page(text.encode()) == text


@pytest.mark.parametrize("charset", ["utf-8", "gbk"])
def test_a_character_cut_at_the_end_costs_only_itself(charset):
    text = f"<p>{TEXTS['gbk'] * 3}"
    assert decode_page(text.encode(charset)[:-1]) == text[:-1] + "\ufffd"


@pytest.mark.parametrize("charset", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_is_left_out(charset):
    assert decode_page(page("utf-8", "").encode(charset)) == page("utf-8", "")


@pytest.mark.parametrize("start", [b"%PDF-1.7\n", b"\x89PNG\r\n\x1a\n", b"\x1f\x8b\x08", b""])
def test_binary_data_is_no_page(start):
    assert decode_page(start + bytes(range(256)) * 4) is None

"""Keys are put together from pieces, so that no scanner takes this file for a leak. «» marks what must go."""

import ast
import base64
import json
import random
import re
import string

import pytest

from shardrun.stages import pii

ALNUM, HEX = string.ascii_letters + string.digits, "0123456789abcdef"


def noise(length, alphabet=ALNUM):
    return "".join(random.Random(length).choices(alphabet, k=length))


def armour(edge, kind="RSA "):
    return f"-----{edge} {kind}PRIVATE " + "KEY-----"


KEYS = [
    "AK" + "IA" + noise(16, string.ascii_uppercase),
    "AS" + "IA" + noise(15, string.ascii_uppercase) + "7",
    "AI" + "za" + noise(35, ALNUM + "_-"),
    "gh" + "p_" + noise(36),
    "gh" + "s_" + "a" * 36,
    "github_" + "pat_" + noise(22) + "_" + noise(59),
    "gl" + "pat-" + noise(20),
    "xo" + "xb-" + "-".join([noise(12, string.digits), noise(13, string.digits), noise(24)]),
    "sk_" + "live_" + noise(24),
    "sk" + "-" + noise(48),
    "sk" + "-ant-api03-" + noise(93, ALNUM + "_-") + "AA",
    "sk" + "-proj-" + noise(120, ALNUM + "_-"),
    "hf" + "_" + noise(34, string.ascii_letters),
    "np" + "m_" + noise(36),
    "py" + "pi-AgE" + noise(90),
    "S" + "G." + noise(22) + "." + noise(43),
    "dop" + "_v1_" + noise(64, HEX),
    ".".join(["ey" + "J" + noise(33), "ey" + "J" + noise(60), noise(43)]),
]
LINES = re.findall(".{1,64}", base64.b64encode(random.Random(0).randbytes(301)).decode())
BODY = "\n".join(LINES)
BLOCK = f"{armour('BEGIN')}\n{BODY}\n{armour('END')}"

FOUND = [
    f"Here:\n«{BLOCK}»\nDone.",
    f"«{BLOCK}»\n«{BLOCK.replace('RSA', 'OPENSSH')}»",
    json.dumps({"private_key": f"«{BLOCK}»\n"}, ensure_ascii=False),
    "«" + BLOCK.replace("\n", " ").replace("-----", "—–") + "»",
    f"«{armour('BEGIN')}\nProc-Type: 4,ENCRYPTED\nDEK-Info: DES,{'0F' * 8}\n\n{BODY}\n{armour('END')}»",
    f"{armour('BEGIN', '')}\n«{LINES[0]}\n{LINES[1]}»\nThe rest was cut off.",
    "postgres://app:«hunter2»@db.example.com/x redis://:«s3cr3t»@localhost:6379 amqp://jo:«p@ss#1»@[::1]/",
    "https://admin:«password»@example.com and Server=db;User Id=jo;Password=«hunter2»;",
    "https://jo:«a%40b/c»@example.com/ and ftp://jo:«12345»@10.0.0.1",
    f"https://example.com/a?x=1&access_token=«{noise(32, HEX)}»&y=2, /in?user=jo&amp;password=«hunter».",
    f"https://example.com/b?X-Amz-Signature=«{noise(64, HEX)}» ?token=«abc123» ?key=«{noise(32, HEX)}»",
    f"aws_secret_access_key = «{noise(40, ALNUM + '/+')}»\nAPI_KEY='«{noise(32, HEX)}»'",
    f'{{"clientSecret": "«{noise(34)}»"}} Authorization: Bearer «{noise(40)}»',
    "Authorization: Basic «" + base64.b64encode(b"jo.doe:hunter2").decode() + "»",
    "«r8" + f"_{noise(37)}» and «ATATT" + f"3{noise(177)}=1A2B3C4D»",
    "Account" + f"Key=«{noise(86)}==»;EndpointSuffix=core.windows.net",
    "https://hooks.slack.com/" + f"services/«T0123ABCD/B0123ABCD/{noise(24)}»",
    "https://api.telegram.org/bot123456789:" + f"AA«{noise(33)}»/getMe",
]
KEPT = [
    f"commit {noise(40, HEX)}, sha256:{noise(64, HEX)}, cache_key = '{noise(32, HEX)}'",
    "id 4e196aa4-0141-4601-8138-7aa33db0f577, token = '4e196aa4-0141-4601-8138-7aa33db0f577'",
    f"integrity sha512-{noise(86)}== and data:image/png;base64,{noise(40)}/AK" + f"IA{'Q' * 16}/{noise(50)}",
    f"-----BEGIN PUBLIC KEY-----\n{BODY}\n-----END PUBLIC KEY-----\n-----BEGIN CERTIFICATE-----\n{BODY}",
    f"It opens with {armour('BEGIN')} and closes with {armour('END')}.",
    f"{armour('BEGIN')}\n...\n{armour('END')}",
    "ASIAPACIFICREGIONALS, task-" + "a" * 40 + ", sk-learn-is-a-library-for-machine-learning-in-python",
    "hf_hub_download, ghp_short, pk_" + f"live_{noise(24)}",
    "https://user:password@example.com mysql://root:${PW}@db/ ftp://%s:%s@%s a://jo:<password>@b://c:***@d",
    "http://example.com:8080/jo@home, http://[::1]:80/@jo, amqp://guest:guest@localhost",
    "?api_key=YOUR_API_KEY&token={token}&password=$PASSWORD&pageToken=CAoQAA12&sort_key=price2&key=title",
    "api_key = settings_provider_api_key_v2; password = getpass();password=given",
    "f(token=token1, key=itemgetter(0))",
    "def sign(private_key: MLDSA44Ed25519PrivateKey), s3://access_key_id:secret_access_key@bucket",
    "Bearer tokens_are_sent_in_a_header, Authorization: Basic authentication",
]


@pytest.mark.parametrize("key", KEYS, ids=lambda key: key[:7])
@pytest.mark.parametrize("around", ["{}", "Use {}.", 'k="{}"', "密钥{}。", "a/{}?b", r"a\n{}\n", "k%3D{}"])
def test_a_key_of_a_known_format_goes(key, around):
    assert pii().scrub(around.format(key)) == around.format("|||SECRET|||")


@pytest.mark.parametrize("marked", FOUND, ids=range(len(FOUND)))
def test_found(marked):
    text = re.sub("[«»]", "", marked)
    assert pii().scrub(text) == re.sub("(?s)«.*?»", "|||SECRET|||", marked)
    for step in (pii(), pii(mode="mask"), pii(mode="delete"), pii(placeholders={"secret": "hidden1"})):
        once = step.scrub(text)
        assert step.scrub(once) == once != text


@pytest.mark.parametrize("text", KEPT, ids=range(len(KEPT)))
def test_kept(text):
    assert pii().scrub(text) == text


@pytest.mark.parametrize("line", ["    '{}\\n'", '    add("{}"),'])
def test_a_key_that_is_spread_over_a_programs_strings_goes_and_the_program_still_parses(line):
    scrubbed = pii().scrub("key = (\n" + "\n".join(map(line.format, BLOCK.split("\n"))) + "\n)")
    assert not any(secret in scrubbed for secret in LINES)
    ast.parse(scrubbed)


def test_secrets_can_be_left():
    assert pii(off=["secret"]).scrub(KEYS[0] + " " + BLOCK) == KEYS[0] + " " + BLOCK

"""What a single line looks like: a menu, a notice, code, a formula or a table row."""

import re

from ..text.vocabulary import Vocabulary

_LONGEST_MENU_OR_NOTICE, _LONGEST_MENU_ITEM = 600, 40


def _any_of(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives))


# Menus and notices are matched in lower case.

_HOME = "home(?: ?page)?|startseite|accueil|inicio|главная|(?:[网網]站)?[首主][页頁]|ホーム|トップ"
_MENU_ITEMS = (
    _HOME,
    r"(?:about|contact|follow|join|email)(?: us| me)?|log ?(?:in|out)|sign ?(?:in|up|out)|register",
    r"(?:my )?(?:account|cart)|checkout|shop|store|blog|news|forums?|faqs?|help|support|search|menu",
    r"site ?map|subscribe|newsletter",
    r"products|services|pricing|careers|jobs|press|advertise|archives?|rss|feedback|legal|disclaimer",
    r"imprint|privacy|cookies|accessibility|terms(?: of (?:use|service)| (?:and|&) conditions)?",
    r"(?:privacy|cookies?) (?:policy|notice|statement|settings|preferences)",
    r"(?:prev|previous|next)(?: page| post| article)?|back to top|share|print|facebook|twitter|instagram",
    r"(?:关于|關於|联系|聯繫|聯絡)\w{0,4}|加入我[们們]|登[录陆錄入]|(?:免费)?注册|註冊|退出|搜索",
    r"(?:帮助|新闻|产品|会员|客服)(?:中心)?|网站地图|網站地圖|友情链接|(?:公司|网站)简介|意见反馈",
    r"(?:版权|免责|法律|隐私|网站)声明|隐私政策|(?:服务|使用|用户)(?:条款|协议)|客户服务|合作加盟",
    r"广告(?:服务|合作)|商务合作|[诚招]聘英才|招聘信息|\w{0,2}招聘|设为首页|加入收藏|收藏本站",
    r"返回(?:顶部|首页)|[上下]一[页頁篇]|尾页|末页|打印|关闭",
    r"お問い?合わ?せ|会社概要|サイトマップ|ログイン|利用規約|プライバシーポリシー",
    r"impressum|datenschutz|kontakt|agb|über uns|anmelden|à propos|connexion|mentions légales|plan du site",
    r"contacto|quiénes somos|aviso legal|iniciar sesión|о нас|контакты|войти|вход|регистрация|карта сайта",
)
# Alone on a line, these are no heading. Some of the menu items could be one, such as "Pricing".
_NETWORK = "facebook|twitter|x|linkedin|pinterest|reddit|whatsapp|tumblr|telegram|bluesky|email"
BUTTONS = Vocabulary(
    r"(?:skip|jump) to (?:main |primary )?(?:content|navigation|search|footer|sidebar)",
    r"(?:back|scroll) to top|(?:subscribe to|sign up for) our newsletter",
    r"(?:toggle|open|close|main) (?:navigation|menu|search|sidebar)|loading(?:\.{3}|…)|×",
    rf"(?:click to )?share(?: this)?(?: (?:article|post|page|story))?(?: (?:on|to|via|by) (?:{_NETWORK}))?",
    r"tweet(?: this)?|pin it|like this|(?:email|print) this(?: (?:article|post|page|story))?|copy link",
    rf"(?:(?:{_NETWORK}|share|tweet|print|copy link)[ ,]*+){{3,}}|follow us(?: on (?:{_NETWORK}))?",
    r"reply(?: to (?:this|comment)(?: share)?)?|cancel reply|(?:leave|post|add) a (?:reply|comment)",
    r"log in to (?:reply|comment)|(?:\d+|no) comments?|report (?:abuse|this ad)|flag as inappropriate",
    r"(?:read|show|load|see|view) (?:more|less|all)|continue reading|advertisement|sponsored links",
    r"add to (?:cart|bag|basket|wish ?list)|(?:accept|reject) all",
    r"(?:newer|older) posts?|(?:previous|next) (?:post|article)|was this (?:page |article )?helpful\?",
    r"分享到?|返回顶部|打印本[页文]|关闭窗口|加入收藏|设为首页|[点點][击擊](?:查看|展开)(?:更多|全文)|展开全[部文]",
)
_SITE_SECTIONS = (
    r"resources|company|community|events|newsroom|categories|partners|help center|quick links|learn more",
    r"get started|customer service|who we are|our story|case studies|gift cards|locations|donate|shop now",
    r"(?:related|recent|popular|latest) (?:articles|posts|stories)|create (?:an )?account|search for",
    r"affiliate program",
    r"linkedin|youtube|pinterest|tiktok|close|submit|cancel|english|español|français|deutsch",
)
_ROW_ITEMS = Vocabulary(*_MENU_ITEMS)
MENU_ITEMS = Vocabulary(*_MENU_ITEMS, *_SITE_SECTIONS)
# Each of the buttons and menu items ends in one of these, unless its last eight bytes aren't all ASCII.
LABEL_ENDINGS = (
    *BUTTONS.spelt_out,
    *MENU_ITEMS.spelt_out,
    *_NETWORK.split("|"),
    *(",", "...", " comment", " comments", " helpful?"),
)
MENU_SEPARATORS, MENU_DASHES = "|｜丨┊│·•»›>", "/–-"
_MENU_SEPARATOR = re.compile(rf"[{MENU_SEPARATORS}]|\s[{MENU_DASHES}]\s")
_AROUND_ITEMS = " \t\xa0\u3000«‹<[]【】"
_BREADCRUMBS = re.compile(
    rf"(?:(?:you are here|[您你]?(?:现在|当前|所在)?的?位置是?)\s?[:：]?\s*)?(?:{_HOME})"
    r"\s*(?:-?>|[»›→＞]).{0,150}"
)

_SITE = r"(?:web ?)?site"
_NOTICE_OPENING = _any_of(
    rf"(?:we|(?:this|our) {_SITE})(?: and our [\w -]{{1,30}})?(?: also| may)? (?:uses?|stores?|sets?) "
    r"(?:[\w,-]+ ){0,4}cookies",
    r"we have placed cookies",
    r"these cookies (?:enable|allow|collect|(?:may be|are) set|are necessary) .*website",
    r"by (?:continuing|using|browsing|clicking)\b.{0,150}\byou (?:agree|accept|consent|are agreeing)\b",
    r"(?:we value|we respect|we care about) your privacy",
    r"(?:本|此|该|我们的|我們的)?(?:网站|網站|站|我们|我們)[会會]?使用了?\s?cookie",
    r"这些\s?cookie.*我们",
    r"[继繼][续續](?:浏览|瀏覽|使用|访问).{0,30}(?:同意|接受)",
    r"(?:当|この|本)(?:ウェブ)?サイトでは?.{0,60}(?:cookie|クッキー)を(?:使用|利用)",
    r"(?:wir (?:verwenden|nutzen)|diese (?:web)?s(?:ei|i)te (?:verwendet|nutzt|benutzt)) cookies",
    r"(?:nous utilisons|ce site (?:web )?utilise) des cookies",
    r"(?:utilizamos|usamos|est[ea] (?:sitio web|sitio|web) (?:utiliza|usa)) cookies",
    r"(?:мы используем|(?:этот|наш) сайт использует) (?:файлы )?cookie",
)
_NOTICE = re.compile(rf"(?:.{{0,60}}?(?:[.!] |[。！]))??(?:{_NOTICE_OPENING.pattern})")
CONSENT_SUBJECTS = (
    *("cookie", "privac", "privaz", "personal info", "datenschutz", "confidentialité", "конфиденц"),
    *("クッキー", "プライバシー", "隐私", "隱私"),
)
_CONSENT_SUBJECT = _any_of(*CONSENT_SUBJECTS)
# Bakers use cookies too.
_NOTICE_PURPOSE = _any_of(
    r"site|experience|consent|accept|agree|privacy|policy|analy[sz]|personali[sz]|traffic|browsing|advertis",
    r"services|technolog|tracking|functional|(?:learn|read) more|cookies?\W{0,3}$",
    r"[网網]站|体验|體驗|同意|接受|サイト|seite|erlebnis|expérience|experiencia|sitio|navega|сайт",
)
_NOTICE_LABEL = _any_of(
    r"(?:accept|reject|allow|decline|manage)(?: all)? cookies",
    r"(?:(?:strictly )?necessary|functional|performance|targeting|analytics|advertising) cookies",
    r"(?:(?:read|see|view) our )?(?:privacy|cookies?|privacy (?:and|&) cookies?) "
    r"(?:policy|notice|statement|settings|preferences|consent)",
    r"do not sell (?:or share )?my personal information|your privacy choices",
    r"(?:隐私|隱私權?|cookie\s?)(?:政策|声明|聲明|设置)|プライバシーポリシー|datenschutzerklärung",
    r"politique de confidentialité|política de (?:privacidad|cookies)|политика конфиденциальности",
)
_LEGAL_NOTICE = _any_of(
    r"(?:©|\(c\)|copyright)\W{0,3}(?:\d{4}|©).{0,120}all rights reserved.{0,60}$|all rights reserved\.?$",
    r"this site is protected by recaptcha",
    r"by (?:signing up|subscribing|submitting|registering|creating an account|entering your)\b.{0,120}"
    r"\b(?:you|i) (?:agree|accept|consent|acknowledge)\b",
)
_JAVASCRIPT_NOTICE = re.compile(
    r"(?:.{0,40}?[.!:,] )??(?:"
    r"(?:please|you (?:need to|must|have to)) (?:enable|turn on|activate) javascript"
    r"|enable javascript (?:and cookies )?to (?:continue|view|use|run|see)"
    r"|you (?:need|must have) javascript (?:enabled|turned on)"
    r"|(?:this|our) (?:\w+ )?(?:(?:web ?)?site|page|app|slideshow|content|form|feature) "
    r"(?:requires|needs|works best with) javascript"
    r"|(?:it (?:looks like|seems(?: that)?) )?javascript (?:is|seems to be|appears to be|must be|has been) "
    r"(?:currently )?(?:disabled|enabled|not enabled|turned off|required)"
    r"(?:[.!]|$|.{0,40}\b(?:your|this) (?:browser|(?:web ?)?site|page|content|form))"
    r"|your browser (?:does not|doesn['’]t) support javascript)"
)

_CODE = _any_of(
    r"^(?:\.{3}|[+-])?\s*+[{}\[\]();][\s{}\[\](),;:]*$",  # brackets, also after a prompt or in a diff
    r"^/\*|\*/$|^(?://|#) |(?:^|\s)\\$",  # a comment, or a line that goes on
    r"^(?:\"{3}|'{3})",
    r"^(?://|<!--|-->|<\?|\?>|/>|</?>|\$\$|\\[\[\]\\]|fi|do)\s*$",
    r"[\w)\]'\"+>-] ?(?:;|\{)\s*$",  # a statement, or the start of a block
    r"[A-Za-z_](?:\(\S|\[[\w:'\"-]|::\w|->\w)",  # a call, an index or a member
    r"(?:^|[\w)\]}'|]) ?(?:[-+*/%|&^:!<>=]?==?|=>|<-|&&|\|\|) ?[-+!~*&]?[\w(\[{'\"$\\|/]",  # an operation
    r"</?[A-Za-z]\w*[ />]|\\[A-Za-z]",  # a tag, or LaTeX
    r"[\"'][,:] ?(?:$|[\"'\[{\d])",  # an item of a literal
    r"[\[({]-?\d[\d.]*, ?[-\d]|^>>> \w",  # a list of numbers, or a prompt
)
# All of those but `fi` and `do` have one of these signs, which most prose lacks and which are quick to seek.
# A comma, a colon or a quote counts only after a quote, and a colon also after another.
_SIGN_OF_CODE = re.compile(r"""[][{}();/#\\<>$=&|:,'"](?<![^'"],)(?<![^'":]:)(?<![^'"]['"])""")
_FORMULA = _any_of(
    r"[\w)\]] ?[+*^×÷±<>≤≥≠≈≡∈∉⊂⊆∪∩∧∨⇒⇔−] ?[\w(\[]",
    r"[∑∏∫√∂∇∀∃∞]",
    r"^[\s*-]{0,4}[A-Za-z]\w?[+#*'′]{0,2}$",  # a name such as C++, or an option such as -v
)
_TABLE_ROW = _any_of(
    r"^\s*[|│║].*[|│║]\s*$",
    r"-{2}[:\s]{0,2}[|+][:\s]{0,2}-{2}",
    r"^\s*(?:\+[-=]|[┌├└╔╠╚]).*[+┐┤┘╗╣╝]\s*$",
    r"[├└]─+ ?\w",  # a tree of files
    r"\S\t|\w.{0,3}\s\|\s",
    r"\w ?(?:\.{4}|(?:\. ){4}|…{2})[. …]*+\$?\d",  # a leader, as in a table of contents
)
_FIGURE = re.compile(r"[$€£¥(<>≤≥~±+−-]{0,3}\d[\d.,]{0,20} ?[%‰°)*+]{0,3}")
_RELATIONS = frozenset("=≈≠≤≥≡")
_SPEECH = re.compile(r"^[\s—-]{0,3}(?:[\"“‘「『«„].*[\"”’」』»“]|[^\W_]{1,20}[.!?…。！？]{1,4})$")


def is_navigation(line: str) -> bool:
    """A trail that starts at the home page, or a row of links of which most are the usual ones."""
    if len(line) > _LONGEST_MENU_OR_NOTICE or line.endswith((".", "!", "?")):
        return False
    if "。" in line or "！" in line or "？" in line:
        return False
    if _BREADCRUMBS.fullmatch(line := line.lower()):
        return _MENU_SEPARATOR.search(line) is not None
    # Splitting is slow, and most lines are prose that opens with more than an item's length.
    opening = line[: _LONGEST_MENU_ITEM + 8]
    if len(opening[:-2].strip(_AROUND_ITEMS)) > _LONGEST_MENU_ITEM and not _MENU_SEPARATOR.search(opening):
        return False
    items = [item for part in _MENU_SEPARATOR.split(line) if (item := part.strip(_AROUND_ITEMS))]
    if len(items) < 2 or max(map(len, items)) > _LONGEST_MENU_ITEM:
        return False
    usual = sum(map(_ROW_ITEMS.__contains__, items))
    return usual >= 2 and (usual >= 4 or 2 * usual >= len(items))


def asks_for_javascript(line: str) -> bool:
    return len(line) <= _LONGEST_MENU_OR_NOTICE // 2 and _JAVASCRIPT_NOTICE.match(line.lower()) is not None


def is_legal_notice(line: str) -> bool:
    """A footer's copyright line, or the small print under a form."""
    return len(line) <= _LONGEST_MENU_OR_NOTICE and _LEGAL_NOTICE.match(line.lower()) is not None


def is_notice(line: str) -> bool:
    """A cookie or privacy notice, as a site addresses it to its visitor."""
    if len(line) > _LONGEST_MENU_OR_NOTICE:
        return False
    line = line.lower()
    if not _CONSENT_SUBJECT.search(line):
        return False
    if _NOTICE_LABEL.fullmatch(line.rstrip(".。")):
        return True
    return bool(_NOTICE.match(line) and _NOTICE_PURPOSE.search(line))


def is_code(line: str) -> bool:
    return bool((line.startswith(("fi", "do")) or _SIGN_OF_CODE.search(line)) and _CODE.search(line))


def is_figure(line: str) -> bool:
    """A number alone, as in a table that has a line for each cell."""
    return _FIGURE.fullmatch(line) is not None


def is_relation(line: str) -> bool:
    """A sign such as = alone, as in a formula that has a line for each symbol."""
    return line in _RELATIONS


def is_content(line: str) -> bool:
    """Whether a line that is mostly symbols is code, a formula, a table row or something said."""
    return (
        is_figure(line)
        or is_code(line)
        or any(pattern.search(line) for pattern in (_FORMULA, _TABLE_ROW, _SPEECH))
    )

//! The names of HTML's elements, past and present, and of its attributes that take no value.

use std::sync::LazyLock;

use foldhash::HashMap;

/// Elements that can sit inside a word.
const INLINE: &str = "a abbr acronym b bdi bdo big blink cite code data del dfn em font i ins kbd mark nobr \
    ruby s samp small span strike strong sub sup time tt u var wbr";

/// Elements that end a word.
const SEPARATING: &str = "address applet area article aside audio base basefont blockquote body br button \
    canvas caption center col colgroup datalist dd details dialog dir div dl dt embed fieldset figcaption \
    figure footer form frame frameset h1 h2 h3 h4 h5 h6 head header hgroup hr html iframe img input label \
    legend li link main map marquee math menu meta meter nav noembed noframes noscript object ol optgroup \
    option output p param picture pre progress q rp rt script search section select slot source style \
    summary svg table tbody td template textarea tfoot th thead title tr track ul video";

/// Elements that have no closing tag.
const VOID: &str = "area base br col embed hr img input link meta param source track wbr";

/// Elements whose content is not text.
const OPAQUE: &str = "script style";

const FLAG_ATTRIBUTES: [&str; 31] = [
    "allowfullscreen",
    "alt",
    "async",
    "autofocus",
    "autoplay",
    "border",
    "checked",
    "compact",
    "contenteditable",
    "controls",
    "crossorigin",
    "default",
    "defer",
    "disabled",
    "download",
    "hidden",
    "ismap",
    "itemscope",
    "loop",
    "multiple",
    "muted",
    "nomodule",
    "noshade",
    "novalidate",
    "nowrap",
    "open",
    "playsinline",
    "readonly",
    "required",
    "reversed",
    "selected",
];

#[derive(Clone, Copy)]
pub(super) struct Element {
    /// A small number that no other element has.
    pub id: u8,
    pub inline: bool,
    pub void: bool,
    pub opaque: bool,
}

static ELEMENTS: LazyLock<HashMap<u128, Element>> = LazyLock::new(|| {
    let names = INLINE.split(' ').chain(SEPARATING.split(' '));
    let element = |(name, id): (&str, u8)| {
        let is_in = |list: &str| list.split(' ').any(|listed| listed == name);
        (
            key(name.as_bytes()),
            Element { id, inline: is_in(INLINE), void: is_in(VOID), opaque: is_in(OPAQUE) },
        )
    };
    names.zip(0..).map(element).collect()
});

/// The element with this name of letters and digits, in either case.
pub(super) fn element(name: &[u8]) -> Option<Element> {
    if name.len() > size_of::<u128>() {
        return None;
    }
    ELEMENTS.get(&key(name)).copied()
}

fn key(name: &[u8]) -> u128 {
    name.iter().fold(0, |key, byte| key << 8 | u128::from(byte.to_ascii_lowercase()))
}

/// Whether this word, standing alone in a tag, is an attribute rather than prose.
pub(super) fn is_flag_attribute(word: &[u8]) -> bool {
    let prefixed = |prefix: &[u8]| word.starts_with(prefix);
    FLAG_ATTRIBUTES.iter().any(|flag| flag.as_bytes().eq_ignore_ascii_case(word))
        || [&b"data-"[..], b"ng-", b"v-"].into_iter().any(prefixed)
}

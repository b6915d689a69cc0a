//! What cleaning removes and, as much, what it keeps.

use std::path::Path;

use super::*;
use CleanStep::{Backslashes, BrokenEntities, Controls, Entities, Escapes, Nfc, Nfkc, Tags};

const DEFAULT: &[CleanStep] = &[Entities, Tags, Controls];

fn clean(steps: &[CleanStep], text: &str) -> String {
    crate::testing::add_to_corpus("clean", &[], &[text]);
    Cleaner::new(steps).clean(text, &mut CleanCounts::default()).to_owned()
}

#[track_caller]
fn assert_cleans(steps: &[CleanStep], cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(clean(steps, text), *expected, "{text}");
    }
}

fn fasttext(cells: &[&str]) -> String {
    let mut out = "stale".to_owned();
    fasttext_text(cells, &mut out, &mut CleanCounts::default());
    out
}

#[test]
fn markup_is_removed() {
    let cases = [
        ("one<br>two<br/>three<BR>four<br /><br />five", "one two three four five"),
        ("un<b>believ</b><I>a</I><span class=x>ble</span>", "unbelievable"),
        ("<p>one</p><p>two</p><ul><li>a<li>b</ul>", "one two a b"),
        ("a<img src='x.png' alt=\"1 > 0 < 2\">b", "a b"),
        ("<a title=\"say &quot;hi&quot; now\" href=/a/b?c=d>x</a >", "x"),
        ("&lt;A HREF=\"http://x.org/q?t=A.N target=/a/b\"&gt;A.N&lt;/A&gt;, up", "A.N, up"),
        ("&lt;b&gt;bold&lt;/b&gt; &lt;BR>", "bold "),
        ("<FONT face=Times New Roman>x", "x"),
        ("<input disabled><table cool width=\"1\"><a href=\"x\"target=\"y\">z", "z"),
        ("<div\n  id = 'a'\n>x", "x"),
        ("wo<!-- <b> -- > -->rd<!-->s", "words"),
        ("a<script>if (x<y) f('</b>')</SCRIPT >b<STYLE>p {}</STYLE>c", "a b c"),
        ("<script src=x />kept</script>", "kept"),
        ("<!DOCTYPE html><!doctype HTML PUBLIC \"-//W3C//DTD\">x", "x"),
    ];
    assert_cleans(DEFAULT, &cases);
}

#[test]
fn what_only_looks_like_markup_is_kept_and_borrowed() {
    for text in [
        "a < b and c > d",
        "a<b and c>d, x<y and z>w, x<3",
        "if a<b and c=d or e>f",
        "for (i=0; i<a && j>b; i++)",
        "vector<char> <name@example.org> <a@example.org> <http://a.org/b> <grin>",
        "<IBM> <U> <DD.N> <A/S Norske> <I P Sharp Ltd> <Li Ka-shing Ltd> <TIME> <Data>",
        "AT&T, R&D, a && b, &unknown; &#; &#x;",
        "http://x.org/?a=1&copy=2&region=eu&not_before=3",
        "tab\tand\r\nline, £5, 20°",
        "<!-- never closed",
        "<a href=\"x>never closed",
        "<a href=x never closed and the text goes on, 5 > 3",
        "<b",
        "",
    ] {
        let mut counts = CleanCounts::default();
        assert!(std::ptr::eq(Cleaner::new(DEFAULT).clean(text, &mut counts), text), "{text}");
        assert_eq!(counts, CleanCounts::default());
    }
}

#[test]
fn unclosed_markup_swallows_nothing() {
    let cases = [
        ("a<script>real text", "a real text"),
        ("the <style> tag, as in <style>p {}</style>", "the  tag, as in "),
        ("<!-- real text <!-- note --> more", "<!-- real text  more"),
        ("<a href=\"x>real text <a href=\"y\">link</a>", "<a href=\"x>real text link"),
        ("<b real text <i>more</i>", "<b real text more"),
        ("</U> then <U>", " then <U>"),
    ];
    assert_cleans(DEFAULT, &cases);
}

#[test]
fn references_are_decoded_once() {
    let cases = [
        ("&amp;lt;b&amp;gt; &eacute;&#233;&#xE9 &copy 1999", "&lt;b&gt; ééé © 1999"),
        ("&#151; &#0; &#xD800; &#99999999999999999999;", "— \u{FFFD} \u{FFFD} \u{FFFD}"),
        ("?a=1&amp;copy=2", "?a=1&copy=2"),
    ];
    assert_cleans(DEFAULT, &cases);
}

#[test]
fn controls_become_spaces_at_every_offset() {
    for control in ['\0', '\x0B', '\x1F', '\x7F', '\u{80}', '\u{85}', '\u{9F}'] {
        for (before, after) in (0..70).flat_map(|before| [(before, 0), (before, 9)]) {
            let (before, after) = ("x".repeat(before), "£".repeat(after));
            assert_eq!(clean(DEFAULT, &format!("{before}{control}{after}")), format!("{before} {after}"));
        }
    }
}

#[test]
fn changes_are_counted_and_steps_stand_alone() {
    let text = "<p>a&amp;b&#3;&lt;br&gt;<!-- c --><script>d</script>\0";
    let mut counts = CleanCounts::default();
    Cleaner::new(DEFAULT).clean(text, &mut counts);
    counts += &counts.clone();
    assert_eq!(counts, CleanCounts { tags: 8, entities: 8, controls: 4, ..CleanCounts::default() });
    assert_eq!(clean(&[], text), text);
    assert_eq!(clean(&[Tags], text), "a&amp;b&#3;&lt;br&gt; \0");
    assert_eq!(clean(&[Entities], "&lt;b&gt;&#3;"), "<b>\x03");
}

#[test]
fn optional_steps_mend_debris() {
    let escaped = r#"a\nb\t\"c\" caf\u00e9 \ud83d\ude00 \ud83d \\n \x \u12é \"#;
    assert_cleans(&[Escapes], &[(escaped, r#"a b "c" café 😀 \ud83d \\n \x \u12é \"#)]);
    assert_cleans(&[Backslashes], &[(r"long\way \$5", "long way  $5")]);
    assert_cleans(&[Backslashes, Escapes], &[(r"a\nb\c", "a b c")]);
    let broken = [
        ("quot;Town #39;s AT amp;T quot; #36;5", "\"Town's AT&T\"$5"),
        ("a camp; we are #1; a copy; #39x; &#39;", "a camp; we are #1; a copy; #39x; &#39;"),
    ];
    assert_cleans(&[BrokenEntities], &broken);
    assert_cleans(&[Nfc], &[("e\u{301} ﬁ", "é ﬁ")]);
    assert_cleans(&[Nfkc, Nfc], &[("e\u{301} ﬁ", "é fi")]);
}

#[test]
fn debris_names_its_remedy() {
    let steps = |text| debris(text).collect::<Vec<_>>();
    assert_eq!(steps("plain; &#39;text&#39;"), []);
    assert_eq!(steps(r#"Good.\n\nThe \"best\" :\"#), [Escapes]);
    assert_eq!(steps(r"over\the long\way, it #39;s"), [Backslashes, BrokenEntities]);
}

#[test]
fn fasttext_text_keeps_the_scripts_quirks() {
    for (cells, expected) in [
        (&[" \x1Cone\u{A0}"][..], "one."),
        (&["Why?", " body "], "Why? body"),
        (&["", "body"], " body"),
        (&["head", " "], "head. "),
        (&["head", ""], "head."),
        (&[" "], ""),
        (&["a ", " b ", "c"], "a   b. c"),
        (&[" ", " b", ""], "b."),
        (&["a!", "", "c"], "a! c"),
        (&[r"a\b\"], "a b ."),
        (&["a&#3;&#xFFFF;&#129;&#13;&#0;&#4294967296;?x&copy=1"], "a\u{81}\r\u{FFFD}\u{FFFD}?x©=1."),
        (&["one<br>two <> a < b\n< c > d &lt;IBM> <"], "onetwo <> a  d  <."),
    ] {
        assert_eq!(fasttext(cells), expected, "{cells:?}");
    }
}

/// Quadratic time on any of these would take hours.
#[test]
fn long_runs_of_openers_finish() {
    let all = [Escapes, BrokenEntities, Entities, Tags, Controls];
    let openers = "<|&|&#|&not|;|<!--|<script>|<style><script>|<A |<A>|<a x=\"|<a x='<a y=\"|<a x=\"<a \" y=|\
        <a x=\"<b y='\" z='<i '|<!doctype html public |</a |&lt;|\\u";
    for opener in openers.split('|') {
        let text = opener.repeat(400_000 / opener.len()) + " word";
        assert!(clean(&all, &text).ends_with("word"), "{opener}");
        assert!(fasttext(&[&text]).ends_with("word."), "{opener}");
    }
}

#[test]
fn random_fragments_leave_no_control_and_no_state() {
    let pieces: Vec<_> =
        "<|>|</|/>|<a|<B|</B>|<br|<script|</script>|<!--|-->|<!doctype html| |=|\"|'|x|é|😀|&|#|;|\
        &lt;|&gt|&#|3|amp|\\|\\u|00e9|n|\0|\u{85}|\u{301}"
            .split('|')
            .collect();
    let mut state = crate::testing::seed();
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % bound
    };
    for steps in [DEFAULT, &[Escapes, BrokenEntities, Entities, Tags, Controls, Nfc]] {
        let mut reused = Cleaner::new(steps);
        for _ in 0..10_000 {
            let text: String = (0..below(16)).map(|_| pieces[below(pieces.len())]).collect();
            fuzz::check_cleaning(&mut reused, steps, &text);
        }
    }
}

#[test]
#[ignore = "needs SHARDWRIGHT_DATA"]
fn html5lib_entity_cases_pass() {
    let data = std::env::var_os("SHARDWRIGHT_DATA").unwrap();
    let mut checked = 0;
    for name in ["entities.test", "namedEntities.test", "numericEntities.test"] {
        let file = std::fs::read(Path::new(&data).join("formats/html5lib").join(name)).unwrap();
        let file: serde_json::Value = serde_json::from_slice(&file).unwrap();
        for case in file["tests"].as_array().unwrap() {
            let tokens = case["output"].as_array().unwrap();
            if tokens.iter().all(|token| token[0] == "Character") {
                let expected: String = tokens.iter().map(|token| token[1].as_str().unwrap()).collect();
                assert_eq!(clean(&[Entities, Tags], case["input"].as_str().unwrap()), expected, "{case}");
                checked += 1;
            }
        }
    }
    assert!(checked > 4_500, "{checked}");
}

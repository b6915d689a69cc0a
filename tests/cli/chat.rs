//! `--preset chat`. The tokenizer has a token for each character, so that rows can be read as text.

use serde_json::{Value, json};

use crate::common::{Compiled, Site, assert_holds};

const JOB: &str = "a.jsonl --preset chat --tokenizer model";
const SPECIALS: [&str; 3] = ["<s>", "</s>", "<end>"];
const TEMPLATE: &str = "{{ bos_token }}{% for m in messages %}[{{ m.role }}]{{ m.content | trim }}\
    {% for call in m.tool_calls %}{{ call.function | tojson }}{% endfor %}<end>{{ '\n' }}{% endfor %}\
    {% if add_generation_prompt %}[assistant]{% endif %}";

fn tokens() -> Vec<String> {
    let characters = (' '..='~').chain(['\n']).map(String::from);
    characters.chain(SPECIALS.map(String::from)).collect()
}

fn site(template: &str, records: &[Value]) -> Site {
    let vocab: Value = tokens().into_iter().zip(0..).map(|(token, id)| (token, json!(id))).collect();
    let added = SPECIALS.map(|token| {
        json!({"id": vocab[token], "content": token, "special": true, "normalized": false,
            "single_word": false, "lstrip": false, "rstrip": false})
    });
    let model = json!({"type": "BPE", "vocab": vocab, "merges": []});
    let site = Site::with("model/tokenizer.json", json!({"added_tokens": added, "model": model}).to_string());
    let config =
        json!({"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<end>", "chat_template": template});
    site.write("model/tokenizer_config.json", config.to_string());
    site.write("a.jsonl", records.iter().map(|record| format!("{record}\n")).collect::<String>());
    site
}

/// A record in which the user and the assistant take turns.
fn talk(texts: &[&str]) -> Value {
    let turns = ["user", "assistant"].iter().cycle().zip(texts);
    json!({"messages": turns.map(|(role, text)| json!({"role": role, "content": text})).collect::<Value>()})
}

/// The text of a row, with « and » around what is trained.
fn marked(row: &Value) -> String {
    let (tokens, mut text, mut is_open) = (tokens(), String::new(), false);
    for (id, label) in row["input_ids"].as_array().unwrap().iter().zip(row["labels"].as_array().unwrap()) {
        assert!(label == id || label == -100);
        if is_open != (label == id) {
            is_open = !is_open;
            text.push(if is_open { '«' } else { '»' });
        }
        text += &tokens[id.as_u64().unwrap() as usize];
    }
    text + if is_open { "»" } else { "" }
}

fn texts(dataset: &Compiled) -> Vec<String> {
    dataset.rows("train").iter().map(marked).collect()
}

#[track_caller]
fn one(template: &str, record: Value, flags: &str) -> String {
    texts(&site(template, &[record]).compile(&format!("{JOB} {flags}"))).concat()
}

#[test]
fn every_shape_gives_the_same_row() {
    let user = json!([{"role": "user", "content": "a\n\nb"}]);
    let records = [
        talk(&["a\n\nb", "c"]),
        json!({"conversations": [{"from": "human", "value": "a\n\nb"}, {"from": "gpt", "value": "c"}], "tools": "[]"}),
        json!({"instruction": "a", "input": "b", "output": "c", "text": "not read"}),
        json!({"prompt": "a\n\nb", "completion": "c"}),
        json!({"prompt": user, "completion": [{"role": "assistant", "content": "c", "tool_calls": null}]}),
    ];
    let expected = "<s>[user]a\n\nb<end>\n[assistant]«c<end>»\n";
    for record in records {
        let site = site(TEMPLATE, std::slice::from_ref(&record));
        assert_eq!(texts(&site.compile(&format!("{JOB} --strict"))), [expected], "{record}");
        for given in [&record, &talk(&["a\n\nb", "c"])["messages"]] {
            let encoded = site.feed("encode out0 --jsonl", given.to_string()).succeeds().stdout;
            assert_eq!(marked(&serde_json::from_str(&encoded).unwrap()), expected);
        }
    }
    let site = site(TEMPLATE, &[]);
    site.write("a.csv", "prompt,completion\n\"a\n\nb\",c\n");
    site.write("b.csv", "q,extra,answer\na,b,c\n");
    for input in ["a.csv", "b.csv --text q,extra,answer"] {
        assert_eq!(texts(&site.compile(&format!("{input} --preset chat --tokenizer model"))), [expected]);
    }
    site.refuses("b.csv --header --preset chat --tokenizer model", 1, &["--text PROMPT,ANSWER"]);
}

#[test]
fn tools_and_calls_are_rendered_or_warned_of() {
    let turns = [
        ("human", "a"),
        ("function_call", r#"{"name":"f1","arguments":{"x":1e-7}}"#),
        ("observation", "r"),
        ("gpt", "b"),
    ];
    let turns = turns.map(|(from, value)| json!({"from": from, "value": value}));
    let record = json!({"conversations": turns, "system": "s", "tools": r#"[{"name": "f1"}]"#});
    assert_eq!(
        one(&format!("{{{{ tools }}}}{TEMPLATE}"), record.clone(), "--strict"),
        "[{'type': 'function', 'function': {'name': 'f1'}}]<s>[system]s<end>\n[user]a<end>\n\
         [assistant]«{\"name\": \"f1\", \"arguments\": {\"x\": 1e-07}}<end>»\n[tool]r<end>\n[assistant]«b<end>»\n"
    );
    let dataset = site("{% for m in messages %}{{ m.content }}</s>{% endfor %}", &[record]).compile(JOB);
    assert_holds(&dataset.warnings(), &["1 row had tools or calls"]);
}

#[test]
fn train_on_chooses_the_turns_with_or_without_tags() {
    let tagged = "{% for m in messages %}{{ m.role[0] }}:{% if m.role == 'assistant' %}{%- generation -%} \
        {{ m.content }}</s>{% endgeneration %}{% else %}{{ m.content }}</s>{% endif %}{% endfor %}";
    let record = talk(&["a", "b", "c", "d"]);
    let mut weighted = record.clone();
    weighted["messages"][3]["weight"] = json!(0);
    let messages = record["messages"].as_array().unwrap();
    let completed = json!({"prompt": messages[..3], "completion": messages[3..]});
    for template in [tagged, "{% for m in messages %}{{ m.role[0] }}:{{ m.content }}</s>{% endfor %}"] {
        let last = "u:a</s>a:b</s>u:c</s>a:«d</s>»";
        assert_eq!(one(template, record.clone(), ""), "u:a</s>a:«b</s>»u:c</s>a:«d</s>»");
        assert_eq!(one(template, record.clone(), "--train-on last"), last);
        assert_eq!(one(template, completed.clone(), ""), last);
        assert_eq!(one(template, weighted.clone(), ""), "u:a</s>a:«b</s>»u:c</s>a:d</s>");
        assert_eq!(one(template, record.clone(), "--train-on all"), "«u:a</s>a:b</s>u:c</s>a:d</s>»");
    }
}

#[test]
fn turns_are_found_however_the_template_is_built() {
    let plain = "user:b b</s>assistant:«b</s>»user:assistant:b</s>assistant:«b</s>»";
    let cases = [
        (
            "{% for i in range(messages | length) %}{{ messages[i].role }}:{{ messages[i].content }}</s>{% endfor %}",
            plain,
        ),
        (
            "{% macro turn(m) %}{{ m.role }}:{{ m.content }}</s>{% endmacro %}{% for m in messages %}{{ turn(m) }}{% endfor %}",
            plain,
        ),
        (
            "{% set ns = namespace(all='') %}{% for m in messages %}\
             {% set ns.all = ns.all + m.role + ':' + m.content + '</s>' %}{% endfor %}{{ ns.all }}",
            plain,
        ),
        (
            "{% for m in messages %}{{ loop.index }}.{{ m.content | upper }}</s>{% endfor %}",
            "1.B B</s>2.«B</s>»3.ASSISTANT:B</s>4.«B</s>»",
        ),
        (
            "[U]{% for m in messages %}{{ m.content }}{{ '[A]' if m.role == 'user' else '<end>[U]' }}{% endfor %}",
            "[U]b b[A]«b<end>»[U]assistant:b[A]«b<end>»[U]",
        ),
        (
            "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}{{ eos_token }}",
            "<user>b b<assistant>«b<user>»assistant:b<assistant>«b</s>»",
        ),
    ];
    for (template, expected) in cases {
        assert_eq!(one(template, talk(&["b b", "b", "assistant:b", "b"]), ""), expected, "{template}");
    }
}

#[test]
fn a_template_may_rewrite_earlier_turns() {
    let template =
        TEMPLATE.replace("m.content | trim", "m.content if loop.last else m.content.split('</think>')[-1]");
    assert_eq!(
        one(&template, talk(&["a", "<think>x</think>b", "c", "<think>y</think>d"]), ""),
        "<s>[user]a<end>\n[assistant]«b<end>»\n[user]c<end>\n[assistant]«<think>y</think>d<end>»\n"
    );
}

#[test]
fn an_answer_that_cannot_be_placed_is_rejected() {
    for body in
        ["{{ m.content if m.role == 'user' }}", "{{ m.content | reverse }}", "{{ m.content | length }}"]
    {
        let site =
            site(&format!("{{% for m in messages %}}{body}</s>{{% endfor %}}"), &[talk(&["say yes", "yes"])]);
        site.refuses(JOB, 1, &["cannot tell where", "message 2"]);
    }
}

#[test]
fn rows_with_nothing_to_train_are_skipped_and_faulty_ones_rejected() {
    let records = [
        talk(&["a", "b"]),
        talk(&["a"]),
        talk(&["a question that fills the row", "b"]),
        talk(&[]),
        json!({"messages": [{"role": "user"}]}),
        json!({"messages": [{"from": "nobody", "value": "a"}]}),
        json!({"messages": "hello"}),
        json!({"other": 1}),
    ];
    let site = site(TEMPLATE, &records);
    for flags in ["--max-tokens 24", "--buckets 24", "--max-tokens 24 --resume"] {
        let dataset = site.compile(&format!("{JOB} --max-rejects 4 {flags}"));
        let dropped = json!({"no-text": 1, "nothing-to-train": 2, "bad-text": 4});
        assert_eq!(dataset.manifest["splits"]["train"]["dropped"], dropped);
        // The padding is the token that ends a turn, too.
        assert!(texts(&dataset)[0].starts_with("<s>[user]a<end>\n[assistant]«b<end>»\n"));
    }
}

#[test]
fn tuples_are_printed_as_python_prints_them() {
    let template = format!("{{{{ [(), (1,), (1, 2), (1,) | tojson] }}}}{TEMPLATE}");
    let dataset = site(&template, &[talk(&["a", "b"])]).compile(JOB);
    assert!(texts(&dataset)[0].starts_with("[(), (1,), (1, 2), '[1]']<s>"), "{:?}", texts(&dataset));
}

#[test]
fn a_template_without_end_is_stopped() {
    let endless = [
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{% set ns = namespace(a='a') %}{% for _ in range(99) %}{% set ns.a = ns.a + ns.a %}{% endfor %}",
        "{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}",
        "{{ 'a' * 9000000 }}",
        "{% set ns = namespace(a=[]) %}{% for _ in range(60) %}{% set ns.a = [ns.a, ns.a] %}{% endfor %}{{ ns.a | tojson }}",
        "{% set ns = namespace(a=[]) %}{% for _ in range(99999) %}{% set ns.a = [[[[ns.a]]]] %}{% endfor %}",
    ];
    for body in endless {
        site(body, &[talk(&["a", "b"])]).refuses(JOB, 2, &["stopped at its limit"]);
        let for_one_row = format!("{{% if messages[0].content == 'a' %}}{body}{{% endif %}}{TEMPLATE}");
        site(&for_one_row, &[talk(&["a", "b"])]).refuses(JOB, 1, &["stopped at its limit"]);
    }
}

#[test]
fn a_given_template_and_date_stay_with_the_dataset() {
    let site = site("{{ raise_exception('not this one') }}", &[talk(&["me@example.com", "b"])]);
    site.refuses(JOB, 1, &["not this one"]);
    site.write("own.jinja", format!("{{{{ strftime_now('%a %-d %b %Y') }}}}{TEMPLATE}"));
    let dataset =
        site.compile(&format!("{JOB} --chat-template own.jinja --chat-date 2028-03-01 --mask email"));
    assert_eq!(texts(&dataset), ["Wed 1 Mar 2028<s>[user]EMAIL<end>\n[assistant]«b<end>»\n"]);
    let saved = std::fs::read(dataset.path.join("_meta/chat_template.jinja")).unwrap();
    assert_eq!(saved, std::fs::read(site.path("own.jinja")).unwrap());
    site.refuses(&format!("{JOB} --chat-template own.jinja --chat-date 2027-02-29"), 2, &["not a date"]);
    site.write("own.jinja", "{% for %}");
    site.refuses(&format!("{JOB} --chat-template own.jinja"), 2, &["cannot be read"]);
    assert_holds(
        &site.run("trace out0 you@example.com yes").succeeds().stdout,
        &["[user]EMAIL<end>", "yes<end>"],
    );
    assert_eq!(texts(&site.compile("a.jsonl --vocab out0 --buckets none")), texts(&dataset));
}

#[test]
fn conversations_are_compared_by_what_is_said() {
    let mut reordered = talk(&["a", "b"]);
    reordered["messages"][0] = json!({"content": "a", "role": "user"});
    let site = site(TEMPLATE, &[talk(&["a", "b"]), reordered, talk(&["a", "c"])]);
    assert_eq!(site.compile(&format!("{JOB} --dedup exact")).column("train", "row"), json!([0, 2]));
    site.refuses("a.jsonl --train-on last", 2, &["--preset chat"]);
    site.refuses(&format!("{JOB} --eos"), 2, &["--eos"]);
}

#[test]
fn best_fit_cuts_no_conversation() {
    let records = [talk(&["a", "b"]), talk(&["c", &"d".repeat(60)]), talk(&["e", "f"])];
    let site = site(TEMPLATE, &records);
    let pieces =
        |flags: &str| site.compile(&format!("{JOB} --pack 50 {flags}")).column("train", "seq_lengths");
    assert_eq!(pieces(""), json!([[24, 24], [50]]));
    assert_eq!(pieces("--overflow skip"), json!([[24, 24]]));
    site.refuses(&format!("{JOB} --pack 50 --overflow reject"), 1, &["--overflow"]);
    site.refuses(&format!("{JOB} --pack 50 --packing concat --strict"), 1, &["cuts conversations"]);
    site.refuses(&format!("{JOB} --format megatron"), 2, &["no loss mask"]);
    site.compile(&format!("{JOB} --format megatron --train-on all")).dataset().verify().unwrap();
    let (unpacked, packed) = (site.compile(JOB), site.compile(&format!("{JOB} --pack 120 --strict")));
    assert!(crate::converting::convert(&site, &unpacked, "--pack 120").files() == packed.files());
    assert!(crate::converting::convert(&site, &packed, "--buckets none").files() == unpacked.files());
}

#[test]
fn what_would_teach_the_wrong_thing_is_warned_of() {
    const PLAIN: &str = "{% for m in messages %}{{ m.content }}</s>{% endfor %}";
    let answered = |answer: Value| json!({"messages": [{"role": "user", "content": "do search"}, answer]});
    let call = json!({"name": "search", "arguments": "{\"a\": 1}"});
    let calling = json!({"role": "assistant", "content": "ok", "tool_calls": [{"function": call}]});
    let in_parts = json!({"role": "assistant", "content": [{"type": "text", "text": "b"}]});
    for (template, record, flags, warning) in [
        (PLAIN, answered(calling.clone()), "", "tools or calls"),
        (
            TEMPLATE,
            answered(json!({"role": "assistant", "content": "", "function_call": call})),
            "",
            "tools or calls",
        ),
        (TEMPLATE, answered(calling), "", "quotes again"),
        (PLAIN, answered(in_parts), "", "as a Python list"),
        (&PLAIN.replace("</s>", "<stop>"), talk(&["a", "b"]), "", "no special token"),
        (PLAIN, talk(&["a", "a long answer"]), "--max-tokens 6", "answers never end"),
    ] {
        let dataset = site(template, &[record]).compile(&format!("{JOB} {flags}"));
        assert_holds(&dataset.warnings(), &[warning]);
    }
    let misnamed = site(PLAIN, &[answered(json!({"role": "Assistant", "content": "b"}))]);
    assert_holds(&misnamed.run(&format!("compile {JOB} --out out")).stderr, &["its role is \"Assistant\""]);
}

//! Markup that users' text cannot break out of.

use std::fmt;

use crate::report::text::one_line;

/// Markup. Text becomes markup only through [`html!`], which escapes it.
#[derive(Default)]
pub(super) struct Html(pub String);

/// As `format!`, with every argument escaped unless it is already [`Html`]. Capturing a variable by name
/// does not compile, since it would skip the escaping.
macro_rules! html {
    ($template:literal $(, $argument:expr)* $(,)?) => {
        $crate::report::page::html::Html(format!(
            concat!($template)
            $(, $crate::report::page::html::Html::from($argument))*
        ))
    };
}
pub(super) use html;

impl<T: AsRef<str>> From<T> for Html {
    fn from(text: T) -> Self {
        Self(htmlize::escape_all_quotes(one_line(text.as_ref())).into_owned())
    }
}

impl fmt::Display for Html {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

pub(super) fn all(parts: impl IntoIterator<Item = Html>) -> Html {
    Html(parts.into_iter().map(|part| part.0).collect())
}

/// Rows under a heading row, in the style of `numbers` or of `tokens`.
pub(super) fn table(rows: &[Vec<String>], class: &str) -> Html {
    let Some((heading, rows)) = rows.split_first() else { return Html::default() };
    html!(
        "<div class='scroll'><table class='{}'><tr>{}</tr>{}</table></div>",
        class,
        all(heading.iter().map(|cell| html!("<th>{}</th>", cell))),
        all(rows
            .iter()
            .map(|row| html!("<tr>{}</tr>", all(row.iter().map(|cell| html!("<td>{}</td>", cell)))))),
    )
}

/// A titled part of the page, or nothing if its body is empty.
pub(super) fn section(title: &str, note: &str, body: Html) -> Html {
    if body.0.is_empty() {
        return body;
    }
    html!("<section><h2>{}</h2><p class='note'>{}</p>{}</section>\n", title, note, body)
}

/// Sections that stand side by side where there is room.
pub(super) fn columns(sections: Html) -> Html {
    html!("<div class='columns'>\n{}</div>\n", sections)
}

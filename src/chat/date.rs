//! The fixed date that stands for today in a template.

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

#[derive(Clone, Copy)]
pub(super) struct Date {
    year: usize,
    month: usize,
    day: usize,
}

fn days_in(year: usize, month: usize) -> usize {
    let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    match month {
        2 => 28 + usize::from(is_leap),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

impl Date {
    /// Parses `YYYY-MM-DD`.
    pub fn parse(text: &str) -> Option<Self> {
        let numbers: Vec<usize> = text.split('-').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let [year @ 1000..=9999, month @ 1..=12, day @ 1..=31] = numbers[..] else { return None };
        (day <= days_in(year, month)).then_some(Self { year, month, day })
    }

    /// As `strftime` at midnight. None if the format has a directive that is not known here.
    pub fn format(self, format: &str) -> Option<String> {
        let Self { year, month, day } = self;
        let day_of_year = (1..month).map(|month| days_in(year, month)).sum::<usize>() + day;
        let past = year - 1;
        let weekday = WEEKDAYS[(past * 365 + past / 4 - past / 100 + past / 400 + day_of_year - 1) % 7];
        let (mut out, mut rest) = (String::new(), format);
        while let Some((plain, directive)) = rest.split_once('%') {
            let is_bare = directive.starts_with('-');
            let (letter, after) = directive[usize::from(is_bare)..].split_at_checked(1)?;
            let padded = |number: usize, width: usize| {
                format!("{number:0width$}", width = if is_bare { 1 } else { width })
            };
            out += plain;
            out += &match letter {
                "Y" => year.to_string(),
                "y" => padded(year % 100, 2),
                "m" => padded(month, 2),
                "d" => padded(day, 2),
                "e" if is_bare => day.to_string(),
                "e" => format!("{day:2}"),
                "j" => padded(day_of_year, 3),
                "B" => MONTHS[month - 1].into(),
                "b" => MONTHS[month - 1][..3].into(),
                "A" => weekday.into(),
                "a" => weekday[..3].into(),
                "H" | "M" | "S" => padded(0, 2),
                "I" => "12".into(),
                "p" => "AM".into(),
                "F" => self.format("%Y-%m-%d")?,
                "T" => self.format("%H:%M:%S")?,
                "z" | "Z" => String::new(),
                "%" => "%".into(),
                _ => return None,
            };
            rest = after;
        }
        Some(out + rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_are_written_as_strftime_writes_them() {
        for (date, expected) in [
            ("2024-03-05", "Tue Mar 065|05 5| 5 5|2024-03-05 %"),
            ("2000-12-31", "Sun Dec 366|31 31|31 31|2000-12-31 %"),
        ] {
            assert_eq!(Date::parse(date).unwrap().format("%a %b %j|%d %-d|%e %-e|%F %%").unwrap(), expected);
        }
    }
}

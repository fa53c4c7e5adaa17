//! Reads a list of volumes: the CSV of `scan` as a spreadsheet saved it again, or plain ids.

use anyhow::{bail, ensure};
use csv::StringRecord;
use remediator_core::ids::VolumeId;
use remediator_core::organization::account::parse_region;
use remediator_core::scope::Scope;
use remediator_core::text;

const DELIMITERS: [u8; 4] = *b",;\t|";
const ID_COLUMNS: [&str; 2] = ["id", "volumeid"];
const TOTAL_LABELS: [&str; 4] = ["total", "subtotal", "grandtotal", "sum"];
const MAX_ERRORS: usize = 10;
const MAX_QUOTED_BYTES: usize = 60;
const MAX_VOLUMES: usize = 1_000_000;
const MAX_ROW_BYTES: usize = 1 << 20;
/// How many lines with text may come before the header.
const MAX_TITLE_LINES: usize = 100;
/// Added as a last row, which a quotation mark that is not closed takes into its cell. A text file has no NUL.
const END: &str = "\0";

/// A volume in the list. A missing account or region is the caller's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub id: VolumeId,
    pub account: Option<String>,
    pub region: Option<String>,
    pub mark: Mark,
}

/// What the reviewer wrote about a volume. Of two rows for one volume, the greater mark applies.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// The `delete` cell is empty.
    Blank,
    /// The `delete` cell says so, or the list has no such column.
    Delete,
    /// Any other text in the `delete` cell, or a note that starts with `keep`. The text is quoted.
    Other(String),
}

/// The entries so far, and the first problems.
#[derive(Default)]
struct Rows {
    entries: Vec<Entry>,
    errors: Vec<String>,
}

impl Rows {
    /// Fails as soon as a limit is passed, so that a large bad file takes neither time nor memory.
    fn add(&mut self, line: usize, row: Result<Entry, String>) -> anyhow::Result<()> {
        match row {
            Ok(entry) => self.entries.push(entry),
            Err(_) if self.errors.len() == MAX_ERRORS => {
                bail!("more than {MAX_ERRORS} rows cannot be read:{}", self.errors.concat())
            }
            Err(error) => self.errors.push(format!("\n  line {line}: {error}")),
        }
        ensure!(self.entries.len() <= MAX_VOLUMES, "it lists more than {MAX_VOLUMES} volumes");
        Ok(())
    }
}

/// Fails unless every row can be read. `own_account` resolves an account id that a spreadsheet has rounded.
pub fn parse(content: &str, own_account: &str) -> anyhow::Result<Vec<Entry>> {
    ensure!(!content.starts_with("PK\u{3}") && !content.contains(END), "it is not text; save the sheet as CSV");
    let content = content.replace("\r\n", "\n").replace('\r', "\n") + "\n" + END;
    let mut rows = Rows::default();
    match find_header(&content) {
        Some((start, delimiter)) => table(&content, start, delimiter, own_account, &mut rows)?,
        None => plain(content.trim_end_matches(END), &mut rows)?,
    }
    let Rows { entries, errors } = rows;
    ensure!(errors.is_empty(), "{} cannot be read:{}", text::pluralize(errors.len(), "row"), errors.concat());
    ensure!(!entries.is_empty(), "it lists no volume");
    Ok(entries)
}

/// A volume's id or ARN.
pub fn entry(text: &str) -> Result<Entry, String> {
    let lower = text.trim().trim_matches(['"', '\'']).to_lowercase();
    let scope = Scope::from_arn(&lower);
    let id = lower.split_once(":volume/").filter(|_| scope.is_some()).map_or(lower.as_str(), |(_, id)| id);
    let is_valid = |digits: &str| matches!(digits.len(), 8 | 17) && digits.chars().all(|c| c.is_ascii_hexdigit());
    if !id.strip_prefix("vol-").is_some_and(is_valid) {
        return Err(format!("{} is not a volume id, such as vol-0123456789abcdef0", quote(text)));
    }
    let (account, region) = scope.map(|scope| (scope.account, scope.region)).unzip();
    Ok(Entry { id: id.into(), account, region: region.as_deref().map(parse_region).transpose()?, mark: Mark::Delete })
}

fn quote(cell: &str) -> String {
    format!("{:?}", text::truncate(cell.trim(), MAX_QUOTED_BYTES))
}

fn says_keep(note: &str) -> bool {
    let mut words = note.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.next().is_some_and(|word| word.eq_ignore_ascii_case("keep"))
}

/// Ids with spaces, commas or line ends between them. `#` starts a comment.
fn plain(content: &str, rows: &mut Rows) -> anyhow::Result<()> {
    for (index, line) in content.lines().enumerate() {
        let (ids, comment) = line.split_once('#').unwrap_or((line, ""));
        let mark = if says_keep(comment) { Mark::Other(quote(comment)) } else { Mark::Delete };
        for word in ids.split(|c: char| c.is_whitespace() || c == ',' || c == ';').filter(|word| !word.is_empty()) {
            match entry(word) {
                Ok(entry) => rows.add(index + 1, Ok(Entry { mark: mark.clone(), ..entry }))?,
                Err(error) => {
                    let is_row = ids.trim() != word && ids.contains("vol-");
                    let hint = if is_row { ". A CSV needs its header row, with an `id` column" } else { "" };
                    rows.add(index + 1, Err(error + hint))?;
                    break;
                }
            }
        }
    }
    Ok(())
}

fn reader(content: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(content.as_bytes())
}

fn column_name(cell: &str) -> String {
    cell.chars().filter(|c| c.is_alphanumeric()).collect::<String>().to_lowercase()
}

fn is_id_column(cell: &str) -> bool {
    ID_COLUMNS.contains(&column_name(cell).as_str())
}

/// Where the header starts, and its delimiter. Lines above it, such as a title, are ignored. They name no volume.
fn find_header(content: &str) -> Option<(usize, u8)> {
    let lines =
        content.split_inclusive('\n').scan(0, |end, line| Some((std::mem::replace(end, *end + line.len()), line)));
    let with_text = lines.filter(|(_, line)| line.contains(char::is_alphanumeric)).take(MAX_TITLE_LINES + 1);
    with_text
        .take_while(|(_, line)| line.len() <= MAX_ROW_BYTES && !line.to_lowercase().contains("vol-"))
        .find_map(|(start, line)| Some((start, delimiter_of_header(line)?)))
}

/// The delimiter with which the line has an id column, and the most columns.
fn delimiter_of_header(line: &str) -> Option<u8> {
    let width = |delimiter: u8| {
        let header = reader(line, delimiter).into_records().next()?.ok()?;
        header.iter().any(is_id_column).then_some((header.len(), delimiter == b',', delimiter))
    };
    DELIMITERS.into_iter().filter_map(width).max().map(|(.., delimiter)| delimiter)
}

/// The positions of the columns that are read.
#[derive(Default)]
struct Columns {
    id: Option<usize>,
    account: Option<usize>,
    region: Option<usize>,
    arn: Option<usize>,
    delete: Option<usize>,
    /// The columns that `scan` fills from the volume's tags. Their text is not the reviewer's.
    from_tags: Vec<usize>,
}

impl Columns {
    fn of(header: &StringRecord) -> Result<Self, String> {
        let all = |is_wanted: fn(&str) -> bool| {
            Vec::from_iter(header.iter().enumerate().filter(|(_, cell)| is_wanted(&column_name(cell))).map(|it| it.0))
        };
        let one = |name: &str, is_wanted| match all(is_wanted)[..] {
            [_, _, ..] => Err(format!("the header has two `{name}` columns")),
            ref found => Ok(found.first().copied()),
        };
        Ok(Self {
            id: one("id", |name| ID_COLUMNS.contains(&name))?,
            account: one("account", |name| matches!(name, "account" | "accountid"))?,
            region: one("region", |name| name == "region")?,
            arn: one("arn", |name| name == "arn")?,
            // A reviewer may have renamed it to `Delete? (yes/no)`. Other exports have `DeleteOnTermination`.
            delete: one("delete", |name| name.starts_with("delete") && !name.starts_with("deleteonterm"))?,
            from_tags: all(|name| matches!(name, "name" | "owner" | "tags")),
        })
    }

    fn read(&self, row: &StringRecord, own_account: &str) -> Result<Entry, String> {
        let [id, account, region, arn] = [self.id, self.account, self.region, self.arn].map(|index| cell(row, index));
        let mut entry = Entry { mark: self.mark(row), ..entry(id)? };
        if !region.is_empty() {
            let region = parse_region(&region.to_lowercase()).map_err(|why| format!("{}: {why}", quote(region)))?;
            entry.region = Some(region);
        }
        if !account.is_empty() {
            let in_arn = Scope::from_arn(arn).map(|scope| scope.account);
            entry.account = Some(account_id(account, in_arn.as_deref().unwrap_or(own_account))?);
        }
        Ok(entry)
    }

    fn mark(&self, row: &StringRecord) -> Mark {
        let is_refusal = |(index, cell): &(usize, &str)| match self.from_tags.contains(index) {
            true => cell.trim().eq_ignore_ascii_case("keep"),
            false => says_keep(cell),
        };
        if let Some((_, note)) = row.iter().enumerate().find(is_refusal) {
            return Mark::Other(quote(note));
        }
        match cell(row, self.delete).to_lowercase().as_str() {
            "" if self.delete.is_some() => Mark::Blank,
            "" | "yes" | "x" | "true" => Mark::Delete,
            _ => Mark::Other(quote(cell(row, self.delete))),
        }
    }
}

fn cell(row: &StringRecord, index: Option<usize>) -> &str {
    index.and_then(|index| row.get(index)).unwrap_or_default().trim()
}

fn is_comment_or_total(row: &StringRecord) -> bool {
    let (text, is_total) = (row.as_slice(), |cell| TOTAL_LABELS.contains(&column_name(cell).as_str()));
    text.trim_start().starts_with('#') || (row.iter().any(is_total) && !text.to_lowercase().contains("vol-"))
}

/// Whether a quoted cell has taken in the end of the file or other rows. `lines` are the row's lines in the file.
fn has_unclosed_quote(lines: &str, delimiter: u8, is_volume: bool) -> bool {
    let first_id = |line: &str| line.split(char::from(delimiter)).find_map(|cell| entry(cell).ok()).map(|it| it.id);
    let mut ids = lines.lines().filter_map(first_id);
    lines.contains(END)
        || (lines.contains('\n') && ids.next().is_some_and(|first| !is_volume || ids.any(|other| other != first)))
}

/// Reads the rows from the header at the byte `start`. A later header, as in joined files, applies from its line on.
fn table(file: &str, start: usize, delimiter: u8, own_account: &str, rows: &mut Rows) -> anyhow::Result<()> {
    if let Some(index) = file.lines().position(|line| line.len() > MAX_ROW_BYTES) {
        bail!("line {} is longer than 1 MiB", index + 1);
    }
    let (content, lines_above) = (&file[start..], file[..start].matches('\n').count());
    let (mut reader, mut row, mut columns) = (reader(content, delimiter), StringRecord::new(), Columns::default());
    loop {
        let before = reader.position().clone();
        if !reader.read_record(&mut row)? {
            return Ok(());
        }
        // The reader's position is before the empty lines that it skipped.
        let read = &content[before.byte() as usize..reader.position().byte() as usize];
        let lines = read.trim_start_matches('\n');
        let line = lines_above + before.line() as usize + read.len() - lines.len();
        if lines == END || row.as_slice().trim().is_empty() {
            continue;
        }
        let is_volume = entry(cell(&row, columns.id)).is_ok();
        if has_unclosed_quote(lines.trim_end_matches('\n'), delimiter, is_volume) {
            rows.add(line, Err("a quotation mark is not closed".to_owned()))?;
        } else if !lines.to_lowercase().contains("vol-") && row.iter().any(is_id_column) {
            columns = Columns::of(&row).map_err(|error| anyhow::anyhow!("line {line}: {error}"))?;
        } else if is_volume || !is_comment_or_total(&row) {
            rows.add(line, columns.read(&row, own_account))?;
        }
    }
}

/// A spreadsheet takes an account id for a number: it drops leading zeros, groups digits or writes `1.23457E+11`.
/// A rounded number is accepted only if it is a rounding of `likely`.
fn account_id(cell: &str, likely: &str) -> Result<String, String> {
    let text = cell.trim_matches(['\'', '=', '"']).to_uppercase();
    let rounds_likely = |digits: usize, value: f64| {
        likely.parse::<f64>().is_ok_and(|likely| format!("{likely:.digits$e}").parse::<f64>() == Ok(value))
    };
    if let Some((mantissa, _)) = text.split_once('E')
        && let Ok(value) = text.replace(',', ".").parse::<f64>()
    {
        return match rounds_likely(mantissa.len().saturating_sub(2), value) {
            true => Ok(likely.to_owned()),
            false => {
                Err(format!("the spreadsheet has rounded the account id to {}; keep the `arn` column", quote(cell)))
            }
        };
    }
    let whole = [".0", ",0", ".00", ",00"].iter().find_map(|zeros| text.strip_suffix(zeros)).unwrap_or(&text);
    let digits: String = whole.chars().filter(|c| !c.is_whitespace() && !",.-'".contains(*c)).collect();
    match digits.parse::<u64>() {
        // The file was saved with a rounded id, and then opened and saved again.
        Ok(value) if rounds_likely(5, value as f64) => Ok(likely.to_owned()),
        Ok(value) if digits.len() <= 12 => Ok(format!("{value:012}")),
        _ => Err(format!("{} is not an account id of 12 digits", quote(cell))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "vol-0123456789abcdef0";
    const OWN: &str = "012345678901";

    #[test]
    fn a_sheet_is_read_however_it_was_saved() {
        for content in [
            format!("id,name,account,region\n{ID},\"a, b\",{OWN},eu-west-1\n"),
            format!("sep=;\r\nRegion;Account;ID\r\n;;\r\neu-west-1;1,23457E+10; {ID} \r\n"),
            format!("Volumes to delete\r\rid\taccount\tregion\r{ID}\t12345678901\teu-west-1"),
            format!("id,account,region\n{ID},\"12,345,678,901.00\",eu-west-1"),
            format!("id,account,region,gib\n{ID},{OWN},eu-west-1,8\nTotal:,,,8\n"),
            format!("# reviewed\n\narn:aws:ec2:eu-west-1:{OWN}:volume/{ID} # old\n"),
        ] {
            let expected = Entry {
                id: ID.into(),
                account: Some(OWN.into()),
                region: Some("eu-west-1".into()),
                mark: Mark::Delete,
            };
            assert_eq!(parse(&content, OWN).expect(&content), [expected]);
        }
    }

    #[test]
    fn the_arn_restores_another_accounts_rounded_id() {
        let entries = parse(&format!("id,account,arn\n{ID},1.11122E+11,arn:aws:ec2:r:111122223333:volume/{ID}"), OWN);
        assert_eq!(entries.expect("an entry")[0].account.as_deref(), Some("111122223333"));
    }

    #[test]
    fn a_row_is_to_be_deleted_only_if_the_reviewer_said_so() {
        let other = |text: &str| Mark::Other(format!("{text:?}"));
        for (content, expected) in [
            (format!("id,delete\n{ID}, Yes "), Mark::Delete),
            (format!("Delete? (yes/no);id\nX;{ID}"), Mark::Delete),
            (format!("id,delete,name\n{ID},TRUE,keep-alive"), Mark::Delete),
            (format!("id,note,delete\n{ID},\"two\nlines\",x"), Mark::Delete),
            (format!("id,delete\n{ID},"), Mark::Blank),
            (format!("id,name,delete\n{ID}"), Mark::Blank),
            (format!("id,name\nid,name,delete\n{ID},a,"), Mark::Blank),
            (format!("id,delete\n{ID},yes?"), other("yes?")),
            (format!("id,delete\n{ID},yes,Keep until May"), other("Keep until May")),
            (format!("id,cleanup\n{ID},keep"), other("keep")),
            (format!("{ID} # keep"), other("keep")),
        ] {
            assert_eq!(parse(&content, OWN).expect(&content)[0].mark, expected, "{content}");
        }
    }

    #[test]
    fn a_quotation_mark_that_is_not_closed_is_found_in_any_column_order() {
        const NEXT: &str = "vol-0fedcba9876543210";
        for content in [
            format!("name,id,note\na,{ID},\"old\nb,{NEXT},\n"),
            format!("name,id,note\na,{ID},\"old\nb,{NEXT},6\" disk\n"),
            format!("name,id,note\na,{ID},\"old\n\"b, c\",{NEXT},\n"),
            format!("id,note,region\n{ID},\"old,eu-west-1"),
            format!("id,note\n#,\"old\n{NEXT},\n"),
        ] {
            let error = parse(&content, OWN).expect_err(&content).to_string();
            assert!(error.contains("line 2: a quotation mark is not closed"), "{error}");
        }
    }

    #[test]
    fn a_large_bad_file_is_refused_at_its_first_rows() {
        for header in ["", "id,name\n"] {
            let error = parse(&(header.to_owned() + &"a\n".repeat(1 << 20)), OWN).expect_err("bad rows").to_string();
            assert!(error.starts_with("more than 10 rows") && error.lines().count() == 11, "{error}");
        }
        let blank = "\n".repeat(1 << 20);
        assert_eq!(parse(&format!("{blank}id\n{blank}{ID}"), OWN).expect("one row").len(), 1);
    }

    #[test]
    fn a_row_that_cannot_be_read_is_named() {
        for (content, expected) in [
            (format!("Title\nid,name\n{ID},a\n\nvol-0123,b"), "line 5: \"vol-0123\" is not a volume id"),
            (format!("id,name\n,a\n{ID},b"), "line 2: \"\" is not a volume id"),
            (format!("id,account\n{ID},1.11122E+11"), "line 2: the spreadsheet has rounded"),
            (format!("id,region\n{ID},Ireland"), "line 2: \"Ireland\""),
            (format!("id,name\n{ID},\"a\n{ID},b"), "line 2: a quotation mark is not closed"),
            (format!("{ID},data,{OWN}"), "A CSV needs its header row"),
            ("id,name\n".to_owned(), "it lists no volume"),
        ] {
            let error = parse(&content, OWN).expect_err(&content).to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}

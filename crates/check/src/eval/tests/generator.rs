//! Random expressions. Most are well typed, so that they have a value, and some are not, so that they fail.

use fastrand::Rng;

/// The variables and locals that the expressions use.
pub const DECLARATIONS: &str = r#"
variable "strings" {
  type    = map(string)
  default = { a = 1, b = true }
}
variable "numbers" {
  type    = set(number)
  default = [10, "9", 9]
}
variable "disks" {
  type    = list(object({ a = optional(number, 5), b = optional(string), c = optional(list(any), []) }))
  default = [{ a = "2", c = [1, "x"] }, { b = 3 }]
}
variable "mixed" {
  type    = map(any)
  default = { a = 1, b = "2" }
}
variable "no_list" {
  type    = list(string)
  default = null
}
variable "no_number" {
  type    = number
  default = null
}
variable "untyped" { default = { a = [1, "1"], b = null } }
"#;

/// In a pattern, `§n` is a number, `§s` a string, `§b` a boolean, `§l` a sequence, `§m` a mapping, `§a` anything, and
/// `§t` the pattern's own kind. Each kind has its leaves, then its other patterns, with `¦` between them.
/// `check` does not evaluate `md5`, `log`, `cidrsubnets` and `transpose`, so they test what an unknown value hides.
const GRAMMAR: [(char, &str, &str); 5] = [
    (
        'n',
        "0 ¦ 1 ¦ 2 ¦ 3 ¦ 7 ¦ 10 ¦ 100 ¦ -1 ¦ -0 ¦ 0.1 ¦ 0.3 ¦ 1.1 ¦ 1.15 ¦ 2.5 ¦ -0.5 ¦ 1e3 ¦ 1e-7 ¦ 9007199254740993 ¦ 1 ¦ 2 ¦ \
         var.no_number ¦ var.disks[1].a ¦ log(8, 2) ¦ length([1, 2, 3])",
        "§n + §n ¦ §n - §n ¦ §n * §n ¦ §n / §n ¦ §n % §n ¦ (§n * §n) ¦ (§n / §n) ¦ -(§n) ¦ ceil(§n * §n) ¦ floor(§n / §n * §n) ¦ \
         abs(§n) ¦ signum(§n) ¦ min(§n, §n) ¦ max(§l...) ¦ sum([§n, §n]) ¦ sum(§l) ¦ length(§l) ¦ length(§m) ¦ length(§s) ¦ \
         tonumber(§s) ¦ parseint(§s, 16) ¦ index(§l, §a) ¦ length(§l) / length(§s)",
    ),
    (
        's',
        r#""" ¦ "a" ¦ "b" ¦ "1" ¦ "10" ¦ "010" ¦ "1.50" ¦ "true" ¦ "0" ¦ "a,b,,a" ¦ " gp3-X_y z\n" ¦ "straße" ¦ "e\u0301<é>" ¦
         "$${a}" ¦ "/dev/sdf" ¦ var.strings.a ¦ var.mixed.a ¦ var.disks[0].b ¦ md5("a")"#,
        r#""${§a}" ¦ "x${§n}" ¦ "${§s}-${§b}" ¦ "a ${~ §s ~} b" ¦ "%{ if §b }x %{~ else ~} ${§s}%{ endif }" ¦
         "%{ for k, v in §l }${k}=${v},%{ endfor }" ¦ (<<E↵  a ${§s}↵ $${b}\n↵E↵) ¦ (<<-E↵    a↵↵  ↵   ${§n} b↵    E↵) ¦
         (<<-E↵  %{ for v in §l ~}↵    - ${v}↵  %{~ endfor }↵↵  ${~ §s}↵  E↵) ¦ (<<-E↵${§s}↵  a↵E↵) ¦ (<<E↵E↵) ¦
         tostring(§a) ¦ lower(§s) ¦ upper(§s) ¦ title(§s) ¦ trimspace(§s) ¦ chomp(§s) ¦ strrev(§s) ¦ trim(§s, §s) ¦
         trimprefix(§s, §s) ¦ trimsuffix(§s, §s) ¦ substr(§s, §n, §n) ¦ substr(§s, -2, -1) ¦ join(§s, §l) ¦ join("-", §l, §l) ¦
         replace(§s, §s, §s) ¦ replace(§s, "/(a|\\d)+/", "<$1>") ¦ replace(§s, "/[^a-z-]*/", §s) ¦ regex("[a-z0-9]+", §s) ¦
         format("%s/%d%%", §s, §n) ¦ format("%03d|%-4s|%5s", §n, §s, §a) ¦ format("%.2f %f", §n, §n) ¦ format("%v", §a) ¦
         format("%[2]q %[1]t", §b, §s) ¦ format("%05s", §s) ¦ format(§s, §a) ¦ jsonencode(§a) ¦ base64encode(§s) ¦
         base64decode(§s) ¦ base64decode(base64encode(§s))"#,
    ),
    (
        'b',
        "true ¦ false",
        "§a == §a ¦ §n == §n ¦ §s != §s ¦ §l == §l ¦ §m == §m ¦ §a == null ¦ §n < §n ¦ §n >= §n ¦ §n <= §n ¦ §b && §b ¦ \
         §b || §b ¦ !(§b) ¦ can(§a) ¦ can(§l) ¦ tobool(§s) ¦ contains(§l, §a) ¦ alltrue([§b, §b]) ¦ anytrue(§l) ¦ \
         startswith(§s, §s) ¦ endswith(§s, §s) ¦ strcontains(§s, §s) ¦ (§b ? §n : §a) == §n ¦ (§b ? §l : §l) == §l",
    ),
    (
        'l',
        r#"[] ¦ [1] ¦ [2, 1, 2] ¦ ["b", "a"] ¦ [10, "9"] ¦ [true, null] ¦ [{ a = 1 }, { a = "x" }] ¦ var.numbers ¦ var.disks ¦
         var.no_list ¦ var.untyped.a ¦ var.disks[0].c ¦ cidrsubnets("10.0.0.0/8", 1) ¦ toset(cidrsubnets("10.0.0.0/8", 1))"#,
        r#"[§a] ¦ [§n, §n] ¦ [§s, §s, §s] ¦ [§a, §a] ¦ [§l, §l] ¦ [§m, §m] ¦ tolist(§l) ¦ toset(§l) ¦ concat(§l, §l) ¦
         concat(tolist(§l), tolist(§l)) ¦ flatten(§l) ¦ distinct(§l) ¦ compact(§l) ¦ sort(§l) ¦ reverse(§l) ¦ slice(§l, 0, §n) ¦
         chunklist(§l, §n) ¦ coalescelist(§l, §l) ¦ keys(§m) ¦ values(§m) ¦ range(§n % 5) ¦ range(§n, 3, 0.7) ¦ split(§s, §s) ¦
         setunion(§l, §l) ¦ setintersection(§l, §l) ¦ setsubtract(§l, §l) ¦ setproduct(§l, §l) ¦ formatlist("%s:%v", §l, §a) ¦
         regexall("(\\d)|(a)", §s) ¦ (§a)[*] ¦ (§l)[*].a ¦ (§l).*.a ¦ [for v in §l : v] ¦ [for k, v in §l : [k, v] if §b] ¦
         [for v in §l : v if v != §a] ¦ [for k, v in (§m)↵: k] ¦ csvdecode("a,b\n1,${§s}\n") ¦ yamldecode("- ${§s}\n- ${§n}\n")"#,
    ),
    (
        'm',
        r#"{} ¦ { a = 1 } ¦ { a = "1", b = 2 } ¦ { b = [1], a = null } ¦ var.strings ¦ var.mixed ¦ var.untyped ¦ var.disks[1] ¦
         transpose({ x = ["a"] })"#,
        r#"{ a = §a } ¦ { a = §n, b = §s } ¦ { (§s) = §a, b = §a } ¦ { a = §l↵b = §l } ¦ { a = §m, b = §m } ¦ tomap(§m) ¦
         merge(§m, §m) ¦ merge(tomap(§m), §m, §m) ¦ zipmap(§l, §l) ¦ zipmap(["a", "b"], §l) ¦ { for k, v in §m : k => v if §b } ¦
         { for v in §l : v => §n +↵1 } ¦ { for k, v in §l : §s => k... } ¦ jsondecode(jsonencode(§m)) ¦
         jsondecode("{\"a\": ${§s}}") ¦ yamldecode("a: ${§s}\nb: [${§n}, '${§s}']") ¦ regex("(?P<a>.)(?P<b>.)?", §s)"#,
    ),
];

/// Patterns of any kind.
const COMMON: &str = "(§b ? §t : §t) ¦ (§b ? §t : §a) ¦ (§b ? null : §t) ¦ try(§t, §t) ¦ try(§a, §t) ¦ coalesce(§t, §t) ¦ \
                      coalesce(null, §t, §a) ¦ [§t, §a][0] ¦ (§l)[§n] ¦ (§l)[0] ¦ (§m).a ¦ (§m)[§s] ¦ element(§l, §n) ¦ \
                      lookup(§m, \"a\", §t) ¦ lookup(§m, §s, §a) ¦ one(§l)";

pub fn expression(rng: &mut Rng) -> String {
    let depth = rng.u32(1..=3);
    generate(rng, 'a', depth)
}

fn generate(rng: &mut Rng, kind: char, depth: u32) -> String {
    let wanted = GRAMMAR.iter().find(|it| it.0 == kind).filter(|_| rng.u32(..25) > 0);
    let (kind, leaves, patterns) = *wanted.unwrap_or(&GRAMMAR[rng.usize(..GRAMMAR.len())]);
    let choices = match rng.u32(..40) {
        0 => "null",
        _ if depth == 0 => leaves,
        1..=10 => COMMON,
        _ => patterns,
    };
    let choices: Vec<_> = choices.split('¦').collect();
    let pattern = choices[rng.usize(..choices.len())].trim().replace('↵', "\n");
    let mut pieces = pattern.split('§');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (hole, rest) = piece.split_at(1);
        let inner = hole.chars().find(|it| *it != 't').unwrap_or(kind);
        let depth = if rng.bool() { depth - 1 } else { rng.u32(..depth) };
        text += &generate(rng, inner, depth);
        // `1...` would be read as a number.
        text += if rest.starts_with("...") { " " } else { "" };
        text += rest;
    }
    text
}

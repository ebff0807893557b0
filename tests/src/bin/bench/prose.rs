//! Generated text with the variety of a team's own: two languages, dates, links and code.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

pub const ZONES: [&str; 5] =
    ["America/Los_Angeles", "America/Sao_Paulo", "Europe/Berlin", "Asia/Kolkata", "Asia/Shanghai"];

const SUBJECTS: &str = "The staging database|Our nightly build|The billing export|\
    A customer in Lisbon|The search index|The mobile release|Certificate renewal|\
    The quarterly report|The payment queue|Zoë's migration|The design review|A flaky test|\
    The supplier contract|Warehouse inventory";
const EVENTS: &str = "moved to Dublin|failed twice with a time-out|is waiting for approval|\
    was rolled back|doubled in size|needs a second reviewer|finished ahead of plan|\
    lost its connection|costs more than expected|was restored from a snapshot|is blocked by legal";
const TIMES: &str = "today|yesterday|on 2027-01-08|last Friday|this morning|at 14:30|in week 3|\
    and is due next Tuesday|two days ago|before the end of the month|after the upgrade|again";
const TAILS: &str = "|||| See https://ci.example.com/runs?page=2.| Run `make deploy` to retry.|\
    \n- cause: unknown\n- owner: platform| They said \"ship it tomorrow\".| 🎉";
const CHINESE_SUBJECTS: &str =
    "测试数据库|夜间构建|上海的客户|季度报告|支付队列|搜索索引|供应商合同";
const CHINESE_TIMES: &str = "今天|昨天下午|下周五之前|1月8日|三天前|升级之后";
const CHINESE_EVENTS: &str =
    "迁移到了都柏林|因为超时失败了两次|正在等待审批|已经回滚|需要再次确认|提前完成";

/// Every sentence has it once, so an answer's sentences can be counted.
pub const MARK: &str = "OPS-";

/// The same `number` gives the same sentence, and no two numbers do. One in five is Chinese.
pub fn sentence(number: u32) -> String {
    let mut random = StdRng::seed_from_u64(number.into());
    let is_chinese = random.random_ratio(1, 5);
    let mut pick = |choices: &'static str| {
        *choices.split('|').collect::<Vec<_>>().choose(&mut random).expect("a choice")
    };
    if is_chinese {
        let parts = [CHINESE_SUBJECTS, CHINESE_TIMES, CHINESE_EVENTS].map(&mut pick);
        format!("{}（{MARK}{number}）。", parts.concat())
    } else {
        let [subject, event, time, tail] = [SUBJECTS, EVENTS, TIMES, TAILS].map(pick);
        format!("{subject} {event} {time} ({MARK}{number}).{tail}")
    }
}

/// One to four sentences.
pub fn paragraph(number: u32) -> String {
    (0..=number % 4).map(|place| sentence(number * 4 + place)).collect::<Vec<_>>().join(" ")
}

/// One line.
pub fn title(number: u32) -> String {
    sentence(number).replace('\n', " ")
}

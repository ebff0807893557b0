//! The words on the buttons, typed. Only a whole message is a command, so talk stays talk.

use daybeat_calendar::parse_duration;
use jiff::SignedDuration;

/// Longer than any command.
const MAX_BYTES: usize = 400;

#[derive(Debug, PartialEq)]
pub enum Command {
    Seen,
    /// Zero ends it.
    Snooze(Option<SignedDuration>),
    /// Empty for the topic of the latest delivery.
    Stop(String),
    Decide {
        approve: bool,
        agent: Option<String>,
        task: Option<u32>,
    },
}

pub fn parse(typed: &str) -> Option<Command> {
    if typed.len() > MAX_BYTES {
        return None;
    }
    let mut words: Vec<_> = typed.split_whitespace().collect();
    // Telegram's form, "/seen@our_bot".
    let first = words.first_mut()?;
    let slashed = first.strip_prefix('/').map(|name| name.split('@').next().unwrap_or(name));
    *first = slashed.unwrap_or(first);
    let text = words.join(" ");
    let text = text.trim_end_matches(['.', '!', '。', '！']);
    let after = |names: &[&str]| names.iter().find_map(|name| rest_after(text, name));

    if after(&["seen", "已读", "已讀", "已阅", "已閱"]) == Some("") {
        return Some(Command::Seen);
    }
    if let Some(length) = after(&["snooze for", "snooze", "免打扰", "免打擾", "勿扰", "勿擾"])
    {
        return Some(Command::Snooze(match length.to_lowercase().as_str() {
            "" => None,
            "off" | "取消" | "关闭" | "關閉" => Some(SignedDuration::ZERO),
            length => Some(parse_duration(&length.replace(['个', '個'], "")).ok()?),
        }));
    }
    // Said to an agent, a bare "stop" means something else.
    if after(&["stop this topic", "停止此话题", "停止此話題"]) == Some("") {
        return Some(Command::Stop(String::new()));
    }
    let topic =
        after(&["stop topic", "停止话题", "停止話題"]).or(slashed.and_then(|_| after(&["stop"])));
    if let Some(topic) = topic {
        return Some(Command::Stop(topic.to_owned()));
    }
    let approved = after(&["approve", "批准"]);
    let named = approved.or_else(|| after(&["reject", "拒绝", "拒絕"]))?;
    let number = |word: &str| word.trim_start_matches('#').parse().ok();
    let (agent, task) = match named.split(' ').collect::<Vec<_>>()[..] {
        [""] => (None, None),
        [task] | ["task" | "任务" | "任務", task] => (None, Some(number(task)?)),
        [agent, task] => (Some(agent.to_owned()), Some(number(task)?)),
        _ => return None,
    };
    Some(Command::Decide { approve: approved.is_some(), agent, task })
}

/// An English name must end at a space; Chinese needs none.
fn rest_after<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(name.len())?;
    let is_apart = rest.is_empty() || rest.starts_with(' ') || !name.is_ascii();
    (start.eq_ignore_ascii_case(name) && is_apart).then(|| rest.trim_start())
}

#[cfg(test)]
mod tests {
    use super::{Command::*, *};

    #[test]
    fn commands_are_read_as_people_type_them() {
        let hours = |count| Snooze(Some(SignedDuration::from_hours(count)));
        let decide = |approve, agent: Option<&str>, task| Decide {
            approve,
            agent: agent.map(Into::into),
            task,
        };
        for (typed, command) in [
            (" Seen. ", Seen),
            ("/seen@our_bot", Seen),
            ("已读。", Seen),
            ("snooze", Snooze(None)),
            ("Snooze for 3 hours", hours(3)),
            ("免打扰2个小时", hours(2)),
            ("snooze OFF", hours(0)),
            ("Stop this topic!", Stop(String::new())),
            ("/stop", Stop(String::new())),
            ("停止话题\u{3000}Nightly CI", Stop("Nightly CI".into())),
            ("APPROVE", decide(true, None, None)),
            ("批准3", decide(true, None, Some(3))),
            ("approve task #3", decide(true, None, Some(3))),
            ("reject Scout 12", decide(false, Some("Scout"), Some(12))),
        ] {
            assert_eq!(parse(typed), Some(command), "{typed}");
        }
    }

    #[test]
    fn talk_is_no_command() {
        for typed in [
            "",
            "/",
            "stop",
            "seen it?",
            "approve?",
            "approved",
            "don't approve",
            "approve it later",
            "snooze is broken",
            "批准了吗",
            "已读不回",
            "stop this topic is odd",
        ] {
            assert_eq!(parse(typed), None, "{typed}");
        }
    }
}

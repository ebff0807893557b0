//! An agent's rhythm, drives and budget, and the log of its turns.

use axum::response::Response;
use daybeat_anchor::duration_in_words;
use daybeat_proto::{
    Duration,
    v1::{Agent, AgentPage, AgentStatus, SleepBy, Turn, Turns},
};
use daybeat_runtime::Result;
use maud::{Markup, html};

use super::{PAGE, agent};
use crate::console::{
    charts::{self, Strip},
    parts,
    times::Times,
    visit::{AFTER, Visit, address},
    words,
};

const HOURS_BACK: i64 = 18;
/// As many as a day's usual budget allows.
const DRAWN_TURNS: u32 = 200;

pub async fn page(v: &Visit) -> Result<Response> {
    let (agent, times) = agent::find(v).await?;
    let log = |page_size, page_token| {
        v.services().heartbeat.list_turns(v.ask(AgentPage {
            id: agent.id.clone(),
            page_size,
            page_token,
        }))
    };
    let (latest, listed) =
        tokio::try_join!(log(DRAWN_TURNS, String::new()), log(PAGE, v.field(AFTER)))?;
    let strip = Strip::day_around(v.now, HOURS_BACK);
    let spans = charts::spans_of(v, &agent.owner, strip.0.start).await;
    let status = agent.status.clone().unwrap_or_default();
    let next = status.next_wake.filter(|at| strip.holds(Some(*at)));
    let content = html! {
        section.card.rhythm #rhythm {
            h2 { (v.t("Next wake", "下次唤醒")) }
            p.byline {
                @if let Some(at) = status.next_wake {
                    span.clock { (times.at(status.next_wake)) }
                    span { (words::wake_kind(v, status.next_kind())) " · " (times.distance(at)) }
                } @else {
                    span.clock { (v.t("None planned", "暂无安排")) }
                }
                span { (times.zone.name().replace('_', " ")) }
            }
            (strip.band(&times, &spans, html! {
                (strip.wakes(v, &times, &latest.get_ref().turns))
                @if let Some(at) = next { circle.planned cx=(strip.x(at.seconds)) cy="11" r="5" {} }
            }))
            (charts::legend(
                v,
                &[("wake", v.t("It woke", "唤醒")), ("planned", v.t("Next wake", "下次唤醒"))],
            ))
        }
        div.columns.aside-first {
            div { (turns(v, &times, &agent, listed.get_ref())) }
            aside { (drives(v, &status)) (budget(v, &status)) (habits(v, &times, &agent, &status)) }
        }
    };
    Ok(agent::show(v, &agent, "", content))
}

fn drives(v: &Visit, status: &AgentStatus) -> Markup {
    let drives = status.drives.unwrap_or_default();
    let each = [
        ("love", drives.love, v.t("Love", "关爱")),
        ("curiosity", drives.curiosity, v.t("Curiosity", "好奇")),
        ("freedom", drives.freedom, v.t("Freedom", "自由")),
    ];
    html! {
        section.card #drives {
            h2 { (v.t("Drives", "驱动力")) }
            @for (class, share, label) in each {
                div.gauge {
                    span { (label) }
                    span { (format!("{:.0}%", share * 100.0)) }
                    (charts::meter(class, share))
                }
            }
            p.soft {
                (v.t(
                    "They choose what it thinks about while its owner is silent.",
                    "主人沉默时，它们决定它想些什么。",
                ))
            }
        }
    }
}

fn budget(v: &Visit, status: &AgentStatus) -> Markup {
    let (usage, budget) =
        (status.usage.clone().unwrap_or_default(), status.budget.unwrap_or_default());
    let each = [
        (v.t("Calls", "调用次数"), u64::from(usage.calls), budget.calls),
        (v.t("Tokens", "Token"), usage.tokens, budget.tokens),
    ];
    let idle = budget.idle_percent();
    html! {
        section.card #budget {
            h2 { (v.t("Today's budget", "今日预算")) }
            @for (label, used, limit) in each {
                div.gauge {
                    span { (label) }
                    span {
                        (words::number(used))
                        @if let Some(limit)
                        = limit { " / " (words::number(limit)) }
                    }
                    @if let Some(limit) = limit {
                        (charts::meter("spent", used as f64 / f64::from(limit.max(1))))
                    }
                }
            }
            p.soft {
                (v.t(
                    format!("Thoughts and exploring stop at {idle}%."),
                    format!("用到 {idle}% 时停止思考和探索。"),
                ))
            }
        }
    }
}

fn habits(v: &Visit, times: &Times, agent: &Agent, status: &AgentStatus) -> Markup {
    let rhythm = status.rhythm.unwrap_or_default();
    let length =
        |length: Option<Duration>| duration_in_words(length.unwrap_or_default().get(), v.language);
    let every = |one| v.t(format!("Every {}", length(one)), format!("每 {}", length(one)));
    let between = |least, most| format!("{}{}{}", every(least), v.t(" to ", "到"), length(most));
    let fixed = agent
        .sleep
        .as_ref()
        .filter(|sleep| sleep.by() == SleepBy::Fixed)
        .and_then(|sleep| sleep.every);
    let checks = match fixed {
        Some(fixed) => every(Some(fixed)),
        None => between(rhythm.min_sleep, rhythm.max_sleep),
    };
    html! {
        section.card #habits {
            h2 { (v.t("What wakes it", "唤醒方式")) }
            @if agent.target.is_none() {
                p.soft {
                    (v.t(
                        "Nothing: it has no target, and only sends.",
                        "不会被唤醒：它没有目标端点，只发送消息。",
                    ))
                }
            } @else {
                ul.lines {
                    li { div { (v.t("Checks", "检查")) small { (checks) } } }
                    @if rhythm.thoughts() {
                        li {
                            div {
                                (v.t("Thoughts", "思考"))
                                small { (between(rhythm.thought_min, rhythm.thought_max)) }
                            }
                        }
                    }
                    @if rhythm.explores() {
                        li {
                            div {
                                (v.t("Exploring", "探索")) small { (every(rhythm.explore_every)) }
                            }
                        }
                    }
                    @for item in &agent.checklist {
                        li {
                            div {
                                bdi { (item.text) } small { (v.t("On its checklist", "清单事项")) }
                            }
                        }
                    }
                    @for job in &agent.jobs {
                        li {
                            div {
                                (job.id) " " @if !job.cron.is_empty() { code { (job.cron) } }
                                small {
                                    @if job.next_run.is_some() {
                                        (v.t("Next run ", "下次运行：")) (times.at(job.next_run))
                                    } @else {
                                        (v.t("It will not run again", "不会再运行"))
                                    }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn turns(v: &Visit, times: &Times, agent: &Agent, log: &Turns) -> Markup {
    html! {
        section.card #turns {
            h2 { (v.t("Turns", "唤醒记录")) }
            @if log.turns.is_empty() && agent.target.is_none() {
                (parts::empty(
                    v.t("It is never woken", "它不会被唤醒"),
                    v.t(
                        "An admin can give it a target: a model, a webhook or a program.",
                        "管理员可以为它设置目标：模型、webhook 或程序。",
                    ),
                    &format!("daybeat agent set {} --base-url URL --model NAME", agent.id),
                ))
            } @else if log.turns.is_empty() {
                (parts::empty(
                    v.t("It has not woken yet", "它还没有醒来过"),
                    v.t(
                        "Each wake and each skip is listed here, with its reason and its cost. To try it, wake it now.",
                        "每次唤醒或跳过都会连同原因和花费列在这里。想试试的话，可以立即唤醒它。",
                    ),
                    "",
                ))
            }
            ul { @for turn in &log.turns { (entry(v, times, turn)) } }
            (parts::pager(v, &log.next_page_token))
        }
    }
}

fn entry(v: &Visit, times: &Times, turn: &Turn) -> Markup {
    let (tone, outcome) = words::outcome(v, turn.outcome());
    html! {
        li.item id={ "turn-" (turn.at.unwrap_or_default().seconds) "-" (turn.id) "-" (turn.reason) } {
            div {
                p.byline {
                    strong { (words::wake_kind(v, turn.kind())) }
                    (times.at(turn.at))
                    (parts::pill(tone, outcome))
                    @if turn.times > 1 {
                        span {
                            (words::counted(v, turn.times, "time", "次"))
                            (v.t(", until ", "，直到 "))
                            (times.at(turn.last_at))
                        }
                    }
                }
                p { (words::why(v, turn)) }
                @if !turn.error.is_empty() { p.cause lang="en" { (turn.error) } }
                @if !turn.thought.is_empty() {
                    blockquote { (parts::short_quote(&turn.thought)) }
                } @else if !turn.answer.is_empty() {
                    details {
                        summary { (v.t("Its answer", "它的回答")) }
                        (parts::short_quote(&turn.answer))
                    }
                }
            }
            div.cost {
                @if turn.calls > 0 {
                    span { (words::counted(v, turn.tokens, "token", "token")) }
                    small {
                        (words::counted(v, turn.calls, "call", "次调用"))
                        @if let Some(took) = turn.took {
                            (format!(" · {:.1} ", took.get().as_secs_f64())) (v.t("s", "秒"))
                        }
                    }
                }
                @if !turn.message.is_empty() {
                    a href=(address("messages", &turn.message)) {
                        (v.t("Its message", "发出的消息"))
                    }
                }
            }
        }
    }
}

#include <fmt/core.h>

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"
#include "report/growth/resident_report.h"
#include "report/incident/incident_report.h"
#include "report/profile/profile_text.h"
#include "report/render/escape.h"
#include "report/render/html.h"

// An IncidentReport as one HTML page.
namespace biopsy {
namespace {

using Box = FlameGraph::Box;
using Resident = Incident::Resident;

constexpr std::string_view kStyle =
#include "incident_page.css.inc"
    ;

// The only scripts are the flame graphs', and nothing at all may be fetched.
constexpr std::string_view kPolicy =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; base-uri 'none'; "
    "form-action 'none'";

constexpr size_t kLongestText = 200;
constexpr uint32_t kDeepestOpen = 6;

void write_finding(const Incident::Finding& finding, Sink& out) {
  Paragraph text{{Line(finding.summary, Style::kStrong)}};
  for (const std::string& detail : finding.details) text.lines.emplace_back(detail);
  out.write(fmt::format(R"(<div class="finding {}{}">)", finding.kind,
                        finding.is_alarming ? " alarming" : ""));
  write_html({text}, out);
  out.write("</div>\n");
}

// Nested <details>, which need no script, and which a browser lays out only when they are open.
// At first those are open that keep most of the heap.
void write_tree(const std::vector<Box>& boxes, Sink& out) {
  const auto whole = static_cast<double>(boxes[0].weight);
  out.write("<div class=\"tree\">\n");
  for (size_t i = 0; i < boxes.size(); ++i) {
    const Box& box = boxes[i];
    const auto weight = static_cast<double>(box.weight);
    const std::string row = fmt::format(
        R"(<b style="--share:{0}">{1}<span>{0}</span></b>{2} {3} <span class="faint">{4}</span>)",
        format_share(weight, whole), format_bytes(box.weight),
        xml_escaped(shorten(box.name, kLongestText)),
        xml_escaped(shorten(box.detail, kLongestText)), xml_escaped(box.id));
    const uint32_t next_depth = i + 1 < boxes.size() ? boxes[i + 1].depth : 0;
    if (next_depth > box.depth) {
      const bool is_open = 2 * weight > whole && box.depth < kDeepestOpen;
      out.write(fmt::format("<details{}><summary>{}</summary>\n", is_open ? " open" : "", row));
    } else {
      out.write("<div>" + row + "</div>\n");
    }
    for (uint32_t depth = box.depth; depth > next_depth; --depth) out.write("</details>");
  }
  out.write("</div>\n");
}

void write_trend(const std::vector<Resident>& trend, Sink& out) {
  if (trend.size() < 2) return out.write("<p>The resident size could not be followed.</p>\n");
  constexpr double kLeft = 80, kWidth = 910, kTop = 10, kHeight = 120;
  constexpr uint64_t kLeastSpan = 1 << 20;  // so that a few pages do not look like a cliff
  const auto [least, most] = std::ranges::minmax(trend, {}, &Resident::bytes);
  const uint64_t span = std::max(most.bytes - least.bytes, kLeastSpan);
  const Duration end = std::max(trend.back().at, Duration(1));
  out.write(fmt::format(
      "<p>The resident size went from {} to {} in {}. The axis does not start at zero.</p>\n"
      R"(<svg class="trend" viewBox="0 0 1000 156" role="img" aria-label="Resident size">)",
      format_bytes(trend.front().bytes), format_bytes(trend.back().bytes), format_duration(end)));
  for (int half = 0; half <= 2; ++half) {
    out.write(fmt::format(
        R"(<line x1="{0}" x2="{1}" y1="{2}" y2="{2}"/><text x="0" y="{2}" dy="4">{3}</text>)"
        R"(<text x="{4}" y="150" text-anchor="{5}">{6}</text>)",
        kLeft, kLeft + kWidth, kTop + kHeight * (2 - half) / 2,
        format_bytes(least.bytes + span * half / 2), kLeft + kWidth * half / 2,
        half == 2 ? "end" : "middle", half == 0 ? "0" : format_duration(end * half / 2)));
  }
  out.write("<polyline points=\"");
  for (const Resident& sample : trend) {
    const double height =
        static_cast<double>(sample.bytes - least.bytes) / static_cast<double>(span);
    out.write(fmt::format("{:.1f},{:.1f} ",
                          kLeft + kWidth * in_milliseconds(sample.at) / in_milliseconds(end),
                          kTop + kHeight * (1 - height)));
  }
  out.write("\"/></svg>\n");
}

// Its first block stays in sight, and the tables are one click away.
void write_folded_part(const Incident::Part& part, std::string_view tables, Sink& out) {
  if (!part.left_out.empty()) {
    return write_html({Paragraph{{Line("Left out: " + part.left_out, Style::kAlarm)}}}, out);
  }
  const auto rest = part.document.begin() + (tables.empty() ? std::ssize(part.document) : 1);
  write_html(Document(part.document.begin(), rest), out);
  if (rest == part.document.end()) return;
  out.write(fmt::format("<details class=\"tables\"><summary>{}</summary>\n", tables));
  write_html(Document(rest, part.document.end()), out);
  out.write("</details>\n");
}

void write_part(const Incident::Part& part, Sink& out) {
  write_folded_part(part, "", out);
}

}  // namespace

void IncidentReport::write_export(Format /*format*/, Sink& out) const {
  const Incident& incident = shown();
  const auto section = [&](std::string_view id, std::string_view title, const auto& write_body) {
    out.write(fmt::format("<section id=\"{}\"><h2>{}</h2>\n", id, title));
    write_body();
    out.write("</section>\n");
  };
  out.write(fmt::format(
      R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{0}">
<meta name="viewport" content="width=device-width">
<title>{1}</title>
<style>
{2}</style>
<body>
<h1>{1}</h1>
<p class="faint">{3} · {4} · biopsy {5} · {6}</p>
<nav><a href="#fibers">Fibers</a><a href="#heap">Memory</a><a href="#profile">CPU</a>
<a href="#growth">Memory trend</a></nav>
)",
      kPolicy, xml_escaped(headline()), kStyle, xml_escaped(incident.runtime), context_.taken_at,
      context_.version,
      context_.has_strings ? "holds the start of some strings" : "holds no string contents"));

  section("findings", "Findings", [&] {
    write_html(describe_processes(), out);
    for (const Incident::Finding& finding : findings()) write_finding(finding, out);
  });
  section("fibers", "Fibers", [&] { write_part(incident.fibers, out); });
  section("heap", "Memory", [&] {
    write_folded_part(incident.heap, "The largest types and objects", out);
    if (!incident.heap.flames) return;
    out.write("<h3>Dominator tree: under each object is what it alone keeps alive</h3>\n");
    write_tree(bounded_boxes(*incident.heap.flames), out);
    write_flame_picture(*incident.heap.flames, out);
  });
  section("profile", "CPU", [&] {
    write_folded_part(incident.profile, "The busiest packages and functions", out);
    if (incident.profile.flames) write_flame_picture(*incident.profile.flames, out);
  });
  section("growth", "Memory trend", [&] {
    write_trend(incident.trend, out);
    if (incident.resident) {
      out.write("<h3>What the resident size is made of</h3>\n");
      write_html({describe(*incident.resident)}, out);
    }
    out.write("<h3>From the first heap to the last</h3>\n");
    write_part(incident.growth, out);
  });
  out.write("</body>\n</html>\n");
}

}  // namespace biopsy

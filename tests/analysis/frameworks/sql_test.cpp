#include "frameworks/sql.h"

#include <doctest/doctest.h>

#include <random>

#include "support/environment.h"

namespace biopsy::test {
namespace {

using frameworks::mask_sql;

TEST_CASE("a masked statement keeps its names and its shape") {
  CHECK(mask_sql("SELECT \"a\".* FROM \"a\"\n  WHERE \"a\".\"b2\" IN (1, 2.5, 'x') LIMIT $1") ==
        "SELECT \"a\".* FROM \"a\" WHERE \"a\".\"b2\" IN (?) LIMIT ?");
  CHECK(mask_sql("INSERT INTO \"t\" (\"a\", \"b\") VALUES (\"c\", 'it''s') /* by 7 */") ==
        "INSERT INTO \"t\" (\"a\", \"b\") VALUES (?)");
  CHECK(mask_sql("UPDATE `t` SET `a` = 0x1f") == "UPDATE `t` SET `a` = ?");
  CHECK(mask_sql("SELECT TRIM(BOTH \"x\" FROM \"y\")") == "SELECT TRIM(BOTH ? FROM ?)");
  CHECK(frameworks::is_sql("/* app */ (select 1)"));
  CHECK_FALSE(frameworks::is_sql("hunter2"));
}

TEST_CASE("no literal or comment of any dialect gets through, wherever the statement is cut") {
  const std::string hiding_places[] = {"'zq'",
                                       "'a''zq'",
                                       "'a\\'zq'",
                                       "'a\\', 'zq'",
                                       "\"zq\"",
                                       "\"a\\\" zq\"",
                                       "$$zq$$",
                                       "$t$ $$ zq$t$",
                                       "E'\\\\', 'zq'",
                                       "/* zq */ 1",
                                       "1 -- zq\n",
                                       "'--', 'zq'",
                                       "'/*', 'zq'",
                                       "'\"', 'zq'",
                                       "7zq",
                                       "1 # zq\n",
                                       "/* ' */ 'zq'",
                                       "/* /* */ zq */ 1",
                                       "1 #don't\n, 'zq'",
                                       "1 AS [a'b], 'zq'",
                                       "INSERT(\"zq\", 1)"};
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same each time
  for (int round = 0; round < 5000; ++round) {
    std::string sql = "SELECT a FROM \"t\" WHERE b IN (";
    for (int item = 0; item < 3; ++item)
      sql += hiding_places[random() % std::size(hiding_places)] + ", ";
    sql.resize(round % 2 == 0 ? sql.size() : random() % sql.size());
    CHECK_MESSAGE(!contains(mask_sql(sql), "zq"), sql);
  }
}

}  // namespace
}  // namespace biopsy::test

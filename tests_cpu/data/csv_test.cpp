#include "ndops/data/csv.h"

#include <cmath>
#include <random>

#include "support/support.h"

namespace ndops::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;
using Settings = std::vector<std::pair<std::string, std::string>>;

CsvOptions options_of(const Settings& settings) {
  CsvOptions options;
  for (const auto& [name, value] : settings) options.set(name, value);
  return options;
}

class Csv : public testing::Test {
 protected:
  CsvTable table_of(std::string_view contents, const Settings& settings = {}) const {
    write_file(path, contents);
    return CsvTable::read(path, options_of(settings));
  }

  CsvReader reader_of(std::string_view contents, const Settings& settings = {}) const {
    write_file(path, contents);
    CsvReader reader(path, options_of(settings));
    reader.load();
    return reader;
  }

  /// Each column as "name=cell|cell", with "_" for what is missing.
  std::string cells_of(std::string_view contents, const Settings& settings = {}) const {
    Settings exact = settings;
    exact.emplace_back("dtype", "float64");
    const CsvTable table = table_of(contents, exact);
    std::string result;
    for (int64_t index = 0; index < std::ssize(table.columns()); ++index) {
      const CsvColumn& column = table.columns()[index];
      result += text(index == 0 ? "" : " ", column.is_named ? column.name : "", "=");
      for (const double cell : table.values(index)) {
        if (result.back() != '=') result += '|';
        if (std::isnan(cell)) {
          result += '_';
        } else {
          result += column.categories.empty() ? text(cell) : "'" + column.categories[static_cast<std::size_t>(cell)];
        }
      }
    }
    return result;
  }

  void expect_refusal(std::string_view contents, std::initializer_list<std::string_view> parts,
                      const Settings& settings = {}) const {
    EXPECT_TRUE(throws_error([&] { cells_of(contents, settings); }, ErrorCode::kFile, parts)) << contents;
  }

  static std::vector<double> datum(const Reader& reader, int64_t index) {
    std::vector<double> values(reader.sample_spec().shape[0]);
    reader.fetch_datum(index, kFloat64, values.data());
    return values;
  }

  static std::vector<int64_t> labels(const Reader& reader) {
    std::vector<int64_t> result(reader.sample_count());
    for (int64_t index = 0; index < reader.sample_count(); ++index) result[index] = reader.fetch_label(index);
    return result;
  }

  const TempDir folder;
  const std::filesystem::path path = folder / "table.csv";
};

std::string widened(std::string_view ascii, bool is_big_endian) {
  std::string bytes;
  for (const char byte : ascii) bytes += is_big_endian ? "\0"s + byte : byte + "\0"s;
  return bytes;
}

constexpr std::string_view kClean = "x,y,kind\n1.5,-2,cat\n1234.25,4,dog\n0.5,6,cat\n";
constexpr std::string_view kCleanCells = "x=1.5|1234.25|0.5 y=-2|4|6 kind='cat|'dog|'cat";

TEST_F(Csv, EveryWayOfSavingGivesTheCleanFilesResult) {
  const std::string clean(kClean);
  for (const std::string& contents : std::vector<std::string>{
           clean,
           "\xEF\xBB\xBF" + clean,
           "\xFF\xFE" + widened(clean, false),
           "\xFE\xFF" + widened(clean, true),
           "x,y,kind\r\n1.5,-2,cat\r\n1234.25,4,dog\r0.5,6,cat",
           "x;y;kind\n1,5;-2;cat\n1234,25;4;dog\n0,5;6;cat\n",
           "x;y;kind\n1,5;\u22122;cat\n1.234,25;4,0;dog\n,5;6;cat\n",
           "x\ty\tkind\n1,5\t2-\tcat\n1\u00A0234,25\t4\tdog\n0,5\t6\tcat\n",
           "x,y,kind\n\"1,5\",-2,cat\n\"1234,25\",4,dog\n\"0,5\",6,cat\n",
           "x,y,kind\n1.5,(2),cat\n\"1,234.25\",+4,dog\n5e-1,6.0,cat\n",
           "x|y|kind\n1.5|-2|cat\n1'234.25|4|dog\n0.5|6|cat\n",
           "x  y kind\n 1.5 -2 cat\n1234.25\t4 dog \n0.5 6 cat\n",
           "\"x\", \"y\" ,\"kind\"\n \"1.5\" , -2 ,\" cat\"\n1234.25,4,dog\u00A0\n0.5,6,\"cat\"",
           "\n\nx,y,kind\n\n1.5,-2,cat\n   \n,,\n1234.25,4,dog\n0.5,6,cat\n,,\n\n",
           "x,y,kind,\n1.5,-2,cat,\n1234.25,4,dog,\n0.5,6,cat,\n",
           "x,y,kind\n1.5,-2,cat,\n1234.25,4,dog,\n0.5,6,cat,\n",
           "Pets, as counted\n\"Second\" try\n2024\n" + clean,
           "Pets,,\n,,\nExported:,2024,\n" + clean,
           "Sizes,,Kinds\n" + clean,
           "# Made by hand, at home\n# " + clean,
           "sep=;\nx;y;kind\n1.5;-2;cat\n1234.25;4;dog\n0.5;6;cat\n",
           "SEP=X\nxXyXkind\n1.5X-2Xcat\n1234.25X4Xdog\n0.5X6Xcat\n",
           "```csv\n" + clean + "```\n",
           clean + "Total,8,\n",
           "x,y,kind\n1.5,-2,cat\n# checked\n1234.25,4,dog\n0.5,6,cat\nSource: the survey\n",
       }) {
    EXPECT_NO_THROW(EXPECT_EQ(cells_of(contents), kCleanCells) << contents) << contents;
  }
}

TEST_F(Csv, AHeaderIsToldFromData) {
  EXPECT_EQ(cells_of("1,2\n3,4\n"), "=1|3 =2|4");
  EXPECT_EQ(cells_of("1,5;2,5\n3,5;4,5\n"), "=1.5|3.5 =2.5|4.5");
  EXPECT_EQ(cells_of("A title\n\n1,cat,\n3,dog,\n"), "=1|3 ='cat|'dog");
  EXPECT_EQ(cells_of("NA,NA\n3,4\n"), "=_|3 =_|4");
  EXPECT_EQ(cells_of("1,\n3,4\n5,\n6,\n"), "=1|3|5|6 =_|4|_|_");
  EXPECT_EQ(cells_of("a,b\n1,x\n"), "a=1 b='x");
  EXPECT_EQ(cells_of("a,b\n"), "a= b=");
  EXPECT_EQ(cells_of(",a\n0,1.5\n1,2.5\n"), "=0|1 a=1.5|2.5");
  EXPECT_EQ(cells_of("id,2019,2020\n7,1.5,2\n8,3,4\n"), "id=7|8 2019=1.5|3 2020=2|4");
  EXPECT_EQ(cells_of("\"a\nb\",c\n1,2\n"), "a\nb=1 c=2");
  EXPECT_EQ(cells_of("a,a\n1,2\n"), "a=1 a (column 2)=2");
  EXPECT_EQ(cells_of("label\n0\n\"\"\n1\n"), "label=0|_|1");
  EXPECT_EQ(cells_of("cat\ndog\ncat\n"), "='cat|'dog|'cat");
  EXPECT_EQ(cells_of("pet\ncat\ndog\ncat\n"), "pet='cat|'dog|'cat");
}

TEST_F(Csv, AnAmbiguityNamesItsPlaceAndTheOptionThatSettlesIt) {
  expect_refusal("a;b\n1;1.234\n2;5.678\n", {"line 2, column 2 ('b')", "'1.234'", "decimal=comma"});
  EXPECT_EQ(cells_of("a;b\n1;1.234\n2;5.678\n", {{"decimal", "comma"}}), "a=1|2 b=1234|5678");
  expect_refusal("a,b\n1,\"1,234\"\n", {"line 2, column 2", "decimal=point"});
  EXPECT_EQ(cells_of("a,b\n1,\"1,234\"\n", {{"decimal", "."}}), "a=1 b=1234");
  expect_refusal("x\n1,5\n2,25\n", {"line 2", "decimal=comma"});
  EXPECT_EQ(cells_of("x\n1,5\n2,25\n", {{"decimal", ","}}), "x=1.5|2.25");

  expect_refusal("0,1,2\n0.5,1.5,7\n", {"line 1, column 1", "header=true"});
  EXPECT_EQ(cells_of("0,1,2\n0.5,1.5,7\n", {{"header", "true"}}), "0=0.5 1=1.5 2=7");
  expect_refusal("ann,oslo\nbob,rome\n", {"line 1, column 1", "header=false"});
  EXPECT_EQ(cells_of("ann,oslo\nbob,rome\n", {{"header", "false"}}), "='ann|'bob ='oslo|'rome");
  expect_refusal("1,oops,3\n4,5,6\n", {"line 1, column 2", "'oops'", "header="});

  const std::string units = "mass,size\nkg,cm\n1,2\n3,4\n";
  expect_refusal(units, {"lines 1 and 2", "skip_lines=1", "skip_first=1"});
  EXPECT_EQ(cells_of(units, {{"skip_first", "1"}}), "mass=1|3 size=2|4");
  EXPECT_EQ(cells_of(units, {{"skip_lines", "1"}}), "kg=1|3 cm=2|4");
  expect_refusal("a,b\nx,1\ny,2\nTotal,9\n", {"line 4", "skip_last=1"});
  EXPECT_EQ(cells_of("a,b\nx,1\ny,2\nTotal,9\n\n", {{"skip_last", "1"}}), "a='x|'y b=1|2");

  expect_refusal("a,b\n1,caf\xE9\n", {"line 2, column 2", "encoding=windows-1252"});
  EXPECT_EQ(cells_of("a,b\n1,caf\xE9\n", {{"encoding", "windows-1252"}}), "a=1 b='caf\u00E9");
  expect_refusal(widened(kClean, false), {"encoding=UTF-16LE"});
  EXPECT_EQ(cells_of(widened(kClean, false), {{"encoding", "UTF-16LE"}}), kCleanCells);
}

TEST_F(Csv, OtherNumbersSettleTheDecimalMark) {
  EXPECT_EQ(cells_of("a;b\n1.234;0,5\n5.678;1\n"), "a=1234|5678 b=0.5|1");
  EXPECT_EQ(cells_of("a;b\n1,234;1\n5,5;1\n"), "a=1.234|5.5 b=1|1");
  EXPECT_EQ(cells_of("a,b\n\"1,234\",0.5\n"), "a=1234 b=0.5");
  EXPECT_EQ(cells_of("a,b\n1.234,1\n5.678,2\n"), "a=1.234|5.678 b=1|2");
  expect_refusal("a;b\n1,5;1\n2.5;1\n", {"line 3, column 1", "'2.5'", "line 2"});
  expect_refusal("a;b\n1,5;1\n2.5;1\n", {"line 3, column 1", "'2.5'"}, {{"decimal", "comma"}});
}

TEST_F(Csv, ABrokenFileNamesTheLineAndTheCause) {
  expect_refusal("a,b,c\n1,2,3\n\n4,5\n6,7,8\n", {"line 4, column 3 ('c')", "2 fields"});
  expect_refusal("a,b\n1,2\n3,4,5\n6,7\n", {"line 3, column 3", "3 fields", "quotes"});
  expect_refusal("a,b\n1,5,2,5\n3,5,4,5\n", {"line 2", "4 fields", "line 1 has 2"});
  expect_refusal("a,b\n1,2\n3,4\n5", {"line 4", "1 field"});
  expect_refusal("a,b\n1,2\nstray\n5,6\n", {"line 3", "1 field"});
  expect_refusal("a,b\n1,\"x\n2,y\n", {"line 2, column 2", "quote"});
  expect_refusal("a,b\n1,\"x\ny\"\n#DIV/0!,z\n3,z\n4,z\n", {"line 4, column 1 ('a')", "'#DIV/0!'", "missing_values"});
  expect_refusal("a,b\n1,2\ninf,3\n", {"line 3, column 1", "finite"});
  EXPECT_THAT(table_of("a\n1\n1e39\n").columns()[0].problem, HasSubstr("float32"));
  expect_refusal("\xFF\xFE" + widened("a,b\n1,2\n3,", false) + "\x00\xDC"s, {"line 3, after '3,'", "UTF-16LE"});
  expect_refusal(" \n\n", {"empty"});
  expect_refusal("PK\3\4....", {"workbook"});
  EXPECT_TRUE(throws_error([&] { CsvTable::read(folder.path()); }, ErrorCode::kFile, {"directory"}));
}

TEST_F(Csv, QuotesHoldSeparatorsQuotesAndLineEnds) {
  EXPECT_EQ(cells_of("n,t\n1,\"a,\"\"b\"\"\r\nc\"\n2,5\" disk\n"), "n=1|2 t='a,\"b\"\nc|'5\" disk");
}

TEST_F(Csv, AnAccentIsTheSameJoinedOrApartAndOtherLikenessesAreNoted) {
  EXPECT_EQ(cells_of("n,t\n1,caf\u00E9\n2,cafe\u0301\n"), "n=1|2 t='caf\u00E9|'caf\u00E9");
  EXPECT_EQ(table_of("n,\u00C9t\u00E9\n1,2\n").find("e\u0301te\u0301"), 1);
  for (const char* twin : {"OK", "ok.", "\uFF4F\uFF4B"}) {
    EXPECT_THAT(table_of(text("n,t\n1,ok\n2,ok\n3,", twin)).notes(), ElementsAre(HasSubstr("line 4, column 2")));
  }
}

TEST_F(Csv, AUnitThatEveryNumberHasIsDroppedWithANote) {
  EXPECT_EQ(cells_of("a,b,c\n$1.5,2 kg,5%\n-$2,3 kg,7%\n"), "a=1.5|-2 b=2|3 c=5|7");
  EXPECT_THAT(table_of("a,b\n1,2 kg\n").notes(), ElementsAre(HasSubstr("'kg'")));
  expect_refusal("a,b\n1,2\n1,3 g\n1,4\n", {"line 3, column 2", "'3 g'"});
}

TEST_F(Csv, GradesAmongNumbersAreCategories) {
  std::string contents = "children,age\n";
  for (int row = 0; row < 24; ++row) contents += row % 4 == 3 ? "3+,40\n" : text(row % 4, ",30\n");
  const CsvTable table = table_of(contents);
  EXPECT_THAT(table.columns()[0].categories, ElementsAre("0", "1", "2", "3+"));
  EXPECT_EQ(table.columns()[0].problem, "");
  EXPECT_THAT(table.notes(), ElementsAre(HasSubstr("line 5, column 1")));
}

TEST_F(Csv, ColumnsAreSummedUp) {
  const CsvTable table = table_of("x,kind,none,zip\n1,b,,01\nNA,a,,02\n4,b,,01\n", {{"text_columns", "zip"}});
  const std::vector<CsvColumn>& columns = table.columns();
  EXPECT_EQ(std::tie(columns[0].missing, columns[0].mean, columns[0].minimum, columns[0].maximum),
            std::tuple(1, 2.5, 1, 4));
  EXPECT_THAT(columns[1].category_counts, ElementsAre(1, 2));
  EXPECT_EQ(columns[2].kind, CsvColumn::Kind::kEmpty);
  EXPECT_THAT(columns[3].categories, ElementsAre("01", "02"));
  EXPECT_EQ(table.place(2, 1), "line 4, column 2 ('kind')");
}

TEST_F(Csv, ColumnsAreChosenByNameOrNumber) {
  const std::string contents = "Sepal Length,b,c,\"d,e\",kind\n1,2,3,4,x\n5,6,7,8,y\n";
  EXPECT_THAT(datum(reader_of(contents, {{"label", "-1"}}), 1), ElementsAre(5, 6, 7, 8));
  EXPECT_THAT(datum(reader_of(contents, {{"features", "\"d,e\", sepal_length,2-3"}}), 0), ElementsAre(4, 1, 2, 3));
  const CsvReader reader = reader_of(contents, {{"responses", "c,1"}, {"ignore", "kind"}});
  EXPECT_THAT(reader.feature_names(), ElementsAre("b", "d,e"));
  std::array<float, 2> response{};
  reader.clone()->fetch_response(1, kFloat32, response.data());
  EXPECT_THAT(response, ElementsAre(7, 5));

  EXPECT_TRUE(throws_error([&] { reader.fetch_label(0); }, {"no labels"}));
  EXPECT_TRUE(throws_error([&] { datum(reader, 2); }, {"sample 2"}));
  EXPECT_TRUE(throws_error([&] { reader_of(contents); }, {"line 2, column 5 ('kind')", "label"}));
  for (const char* column : {"z", "0", "6", "-6", "3-2"}) {
    EXPECT_TRUE(throws_error([&] { reader_of(contents, {{"label", column}}); }, ErrorCode::kNotFound, {column, "'b'"}));
  }
}

TEST_F(Csv, LabelsAreNumberedAlikeInEveryFile) {
  EXPECT_THAT(labels(reader_of(kClean, {{"label", "kind"}})), ElementsAre(0, 1, 0));
  EXPECT_THAT(labels(reader_of(kClean, {{"label", "kind"}, {"classes", "dog,eel,cat"}})), ElementsAre(2, 0, 2));
  EXPECT_TRUE(throws_error([&] { reader_of(kClean, {{"label", "kind"}, {"classes", "cat"}}); }, {"line 3", "'dog'"}));
  const CsvReader numbered = reader_of("10\n2.0\n2\n", {{"label", "1"}});
  EXPECT_THAT(labels(numbered), ElementsAre(10, 2, 2));
  EXPECT_EQ(numbered.class_count(), 11);
  EXPECT_THAT(reader_of("10\n-1\n2\n", {{"label", "1"}}).class_names(), ElementsAre("-1", "2", "10"));
}

TEST_F(Csv, MissingValuesFollowThePolicy) {
  const std::string contents = "a,b,kind\n1,2,x\n,4,y\n3,n/a,x\n";
  const auto with = [&](const char* policy) { return reader_of(contents, {{"label", "kind"}, {"missing", policy}}); };
  EXPECT_TRUE(throws_error([&] { with("refuse"); }, {"line 3, column 1 ('a')", "missing", "drop, mean or nan"}));
  EXPECT_EQ(with("drop").sample_count(), 1);
  EXPECT_THAT(datum(with("mean"), 1), ElementsAre(2, 4));
  EXPECT_THAT(datum(with("nan"), 2), ElementsAre(3, IsNan()));
  std::array<int64_t, 2> whole{};
  EXPECT_TRUE(throws_error([&] { with("nan").fetch_datum(1, kInt64, whole.data()); }, {"line 3, column 1", "NaN"}));
  EXPECT_TRUE(throws_error([&] { reader_of(contents, {{"label", "a"}, {"missing", "mean"}}); }, {"line 3", "drop"}));
  EXPECT_EQ(cells_of("a,b\n-999,NA\n2,EU\n", {{"missing_values", "-999"}}), "a=_|2 b='NA|'EU");
}

TEST_F(Csv, OptionsRefuseWhatTheyCannotUse) {
  for (const auto& setting : Settings{{"separator", "\""},
                                      {"separator", "ab"},
                                      {"decimal", ";"},
                                      {"header", "maybe"},
                                      {"skip_lines", "-1"},
                                      {"dtype", "int8"},
                                      {"missing", "zero"},
                                      {"ignore", "\"a"},
                                      {"colour", "red"}}) {
    EXPECT_TRUE(throws_error([&] { options_of({setting}); }, {setting.first}));
  }
  EXPECT_TRUE(throws_error([&] { table_of(kClean, {{"encoding", "runes"}}); }, {"'runes'"}));
  const std::string manual = read_file(NDOPS_SOURCE_DIR "/docs/csv.md");
  for (const auto& [name, meaning] : CsvOptions::describe()) EXPECT_THAT(manual, HasSubstr("`" + name + "`"));
}

TEST_F(Csv, ALongFileIsReadAcrossPiecesAndBlocks) {
  constexpr int kRows = 70000;
  std::string contents = "n;half;word\r\n";
  for (int row = 0; row < kRows; ++row) contents += text(row, ";", row % 7, ",5;\"w\r\n\"\"", row % 3, "\"\r\n");
  for (const std::string& bytes : {contents, "\xFF\xFE" + widened(contents, false)}) {
    const CsvReader reader = reader_of(bytes, {{"label", "word"}});
    ASSERT_EQ(reader.sample_count(), kRows);
    for (int row = 0; row < kRows; ++row) {
      ASSERT_EQ(datum(reader, row), (std::vector<double>{1.0 * row, (row % 7) + 0.5}));
      ASSERT_EQ(reader.fetch_label(row), row % 3);
    }
    EXPECT_EQ(reader.table().place(kRows - 1, 0), text("line ", 2 * kRows, ", column 1 ('n')"));
  }
}

TEST_F(Csv, PlainLinesGiveWhatQuotedOnesDoOnAnyNumberOfThreads) {
  const std::vector<std::string> numbers = {"0",
                                            "255",
                                            "123456789",
                                            "-7",
                                            " 2",
                                            "3 ",
                                            "1,234",
                                            "2,5",
                                            "1.000",
                                            "1e3",
                                            "-0",
                                            "-,125",
                                            "0,1",
                                            "123456,789012345",
                                            "0,30000000000000004",
                                            "7,",
                                            "",
                                            "NA"};
  std::mt19937 random(2);
  std::string plain = "a;b;word;c\n";
  std::string quoted = plain;
  for (int row = 0; row < 20000; ++row) {
    const auto number = [&] { return numbers[random() % numbers.size()]; };
    const std::string rest = text(";", number(), ";w", row % 5, ";", number(), row % 3 == 0 ? ";\r\n" : "\n",
                                  row % 7000 == 1 ? ";;;\n" : "");
    plain += text(row, rest);
    quoted += text("\"", row, "\"", rest);
  }
  const std::string expected = cells_of(quoted);
  for (const int threads : {1, 3}) {
    const ScopedThreadCount count(threads);
    EXPECT_TRUE(cells_of(plain) == expected);
    const CsvTable table = table_of(plain + "Total;;;\n", {{"skip_last", "1"}});
    EXPECT_EQ(table.place(19999, 0), "line 20004, column 1 ('a')");
    EXPECT_EQ(table.columns()[0].mean, 9999.5);
  }
  expect_refusal(plain + "1;2\n" + "1;2;w;3\n", {"line 20005, column 3"});
}

TEST_F(Csv, AnyTextGivesATableOrAnError) {
  const std::vector<std::string> parts = {",", ",",     ";",  "\t",   "\n", "\n",  "\r",    "\"",
                                          " ", "1",     "2",  "0.5",  "a",  "#",   "1.234", "-",
                                          "(", "Total", "NA", "\xFF", "%",  "\0"s, "sep=",  "$"};
  std::mt19937 random(1);
  int tables = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string contents;
    for (auto left = random() % 24; left > 0; --left) contents += parts[random() % parts.size()];
    try {
      cells_of(contents, round % 3 == 0 ? Settings{{"header", round % 2 == 0 ? "true" : "false"}} : Settings{});
      ++tables;
    } catch (const Error& error) {
      ASSERT_EQ(error.code(), ErrorCode::kFile) << error.what();
    }
  }
  EXPECT_GT(tables, 100);
}

}  // namespace
}  // namespace ndops::test
